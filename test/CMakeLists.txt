find_package(Catch2 3 REQUIRED)

hekla_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/test/(\\./)?(fuzz|soak)/")
if(CMAKE_CROSSCOMPILING)
  # The others fork, or link the Vulkan loader.
  list(FILTER sources INCLUDE REGEX "/test/(\\./)?((ops|conformance)/)?[^/]*$")
endif()
add_executable(hekla_tests ${sources})
hekla_unite(hekla_tests "ops/[a-p]" "ops/[q-z]" "runtime/" "hosts/" "vulkan/")
target_precompile_headers(hekla_tests PRIVATE <catch2/catch_test_macros.hpp> <Eigen/Core> <boost/container/small_vector.hpp> <filesystem> <format> <future> <map> <random>)
target_link_libraries(hekla_tests PRIVATE hekla_c hekla_generation hekla_runtime hekla_converter hekla_internal hekla_graph Vulkan::Headers Catch2::Catch2WithMain)
# The tests spend their time in the library and the driver, and so take longer to optimize than to run.
target_compile_options(hekla_tests PRIVATE ${unoptimized})
add_test(NAME hekla_tests COMMAND hekla_tests)

# ONNX's node tests come with its Python package. Without it, HEKLA_NODE_TESTS must name their folder at run time.
find_package(Python COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
  OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(CONFIGURE OUTPUT "${generated}/test_paths.hpp" CONTENT [[
#pragma once
constexpr const char* installed_node_tests = R"(@onnx_package@/backend/test/data/node)";
constexpr const char* refused_node_tests = R"(@CMAKE_CURRENT_SOURCE_DIR@/conformance/refused.txt)";
constexpr const char* operators_page = R"(@PROJECT_SOURCE_DIR@/docs/operators.md)";
]] @ONLY)

if(CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(Vulkan REQUIRED)
target_link_libraries(hekla_tests PRIVATE Vulkan::Vulkan)

# Programs for `./dev soak`, which builds them with sanitizers.
add_executable(hekla_thread_tests EXCLUDE_FROM_ALL runtime/threads_test.cpp)
target_link_libraries(hekla_thread_tests PRIVATE hekla_runtime hekla_internal Catch2::Catch2WithMain)
# A sanitizer's dlopen would not find the Vulkan loader by the program's RUNPATH, but does by an RPATH.
target_link_options(hekla_thread_tests PRIVATE LINKER:--disable-new-dtags)

# For `./dev drivers`.
find_package(nlohmann_json REQUIRED CONFIG)
add_executable(hekla_compile_plans EXCLUDE_FROM_ALL soak/compile_plans.cpp)
target_link_libraries(hekla_compile_plans PRIVATE hekla_generation hekla_runtime hekla_converter hekla_internal hekla_graph
                                                  nlohmann_json::nlohmann_json)
# The soak compiles this against the other platforms' bundles. Here it is for clang-tidy.
if(TARGET hekla_onnxruntime)
  add_library(hekla_user OBJECT EXCLUDE_FROM_ALL soak/user.cpp)
  target_include_directories(hekla_user SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
  target_link_libraries(hekla_user PRIVATE hekla::hekla)
endif()
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
