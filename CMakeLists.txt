cmake_minimum_required(VERSION 3.25)
project(hekla VERSION 0.2.0 LANGUAGES C CXX)

option(HEKLA_BUILD_TESTS "Build the test program and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(HEKLA_BUILD_PROVIDER "Build the execution provider for ONNX Runtime" OFF)
option(HEKLA_BUILD_PYTHON "Build the Python package, which holds the provider too" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
list(PREPEND CMAKE_INSTALL_RPATH "$ORIGIN")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
include(GNUInstallDirs)
include(cmake/platform.cmake)

include(CheckIncludeFileCXX)
check_include_file_cxx(format HEKLA_HAS_FORMAT)
if(NOT HEKLA_HAS_FORMAT)
  message(FATAL_ERROR "Hekla needs a C++20 library with <format>, such as that of GCC 13")
endif()

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(glslang REQUIRED CONFIG)
find_package(SPIRV-Tools REQUIRED CONFIG)
find_package(SPIRV-Tools-opt REQUIRED CONFIG)
find_package(Threads REQUIRED)
find_package(VulkanHeaders REQUIRED CONFIG)
find_path(BOOST_INCLUDE_DIR boost/container/small_vector.hpp REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(VMA_INCLUDE_DIR vk_mem_alloc.h PATH_SUFFIXES vma REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_program(FLATC flatc REQUIRED)

include(cmake/sources.cmake)

set(generated "${PROJECT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${generated}/model_generated.h"
  COMMAND "${FLATC}" --cpp --scoped-enums -o "${generated}" "${PROJECT_SOURCE_DIR}/schema/model.fbs"
  DEPENDS schema/model.fbs)
file(GLOB shaders CONFIGURE_DEPENDS shaders/*)
add_custom_command(
  OUTPUT "${generated}/shaders.inc"
  COMMAND ${CMAKE_COMMAND} "-DSHADERS=${PROJECT_SOURCE_DIR}/shaders" "-DOUTPUT=${generated}/shaders.inc"
          -P "${PROJECT_SOURCE_DIR}/cmake/embed_shaders.cmake"
  DEPENDS ${shaders} cmake/embed_shaders.cmake)
add_custom_target(hekla_generated DEPENDS "${generated}/model_generated.h" "${generated}/shaders.inc")

# The internal headers, which are included by their path from the root.
add_library(hekla_internal INTERFACE)
target_include_directories(hekla_internal INTERFACE . include)
target_include_directories(hekla_internal SYSTEM INTERFACE "${generated}" "${BOOST_INCLUDE_DIR}" "${XXHASH_INCLUDE_DIR}")
target_compile_definitions(hekla_internal INTERFACE HEKLA_EXPORTING)
target_link_libraries(hekla_internal INTERFACE Eigen3::Eigen Threads::Threads)
add_dependencies(hekla_internal hekla_generated)

# The layers, each of which may include only those before it.
include(cmake/layers.cmake)
hekla_add_layer(hekla_base backend/base)
target_link_libraries(hekla_base PRIVATE ${CMAKE_DL_LIBS})
target_precompile_headers(hekla_base PRIVATE <Eigen/Core> <algorithm> <boost/container/small_vector.hpp> <filesystem> <format>
                                             <functional> <future> <map> <ranges>)

hekla_add_layer(hekla_vulkan backend/vulkan hekla_base)
target_include_directories(hekla_vulkan SYSTEM PRIVATE "${VMA_INCLUDE_DIR}")
target_compile_definitions(hekla_vulkan PRIVATE VULKAN_HPP_NO_CONSTRUCTORS VULKAN_HPP_NO_SPACESHIP_OPERATOR
                                                VULKAN_HPP_ENABLE_DYNAMIC_LOADER_TOOL=0)
target_precompile_headers(hekla_vulkan PRIVATE <vulkan/vulkan_raii.hpp> <filesystem> <format>)
target_link_libraries(hekla_vulkan PRIVATE Vulkan::Headers glslang::glslang glslang::glslang-default-resource-limits
                                           SPIRV-Tools SPIRV-Tools-opt)
set_source_files_properties(backend/vulkan/allocator.cpp backend/vulkan/features.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

hekla_add_layer(hekla_graph backend/graph hekla_base)
target_include_directories(hekla_graph SYSTEM PRIVATE "${FLATBUFFERS_INCLUDE_DIR}")
hekla_add_layer(hekla_execution backend/execution hekla_graph hekla_vulkan)
hekla_add_layer(hekla_plan backend/plan hekla_execution)
hekla_add_layer(hekla_ops ops hekla_plan)
hekla_unite(hekla_ops "ops/[a-e][^/]*/" "ops/[f-o][^/]*/" "ops/p[^/]*/" "ops/[qr][^/]*/" "ops/s[^/]*/")
hekla_add_layer(hekla_runtime runtime hekla_ops)
target_link_libraries(hekla_runtime PRIVATE Vulkan::Headers)
hekla_add_layer(hekla_generation generation hekla_runtime)
foreach(layer hekla_graph hekla_execution hekla_plan hekla_ops hekla_runtime hekla_generation)
  target_precompile_headers(${layer} REUSE_FROM hekla_base)
endforeach()

# The static libraries above serve the command and the tests, which also use what these hide.
include(cmake/libraries.cmake)
add_subdirectory(converter)
add_subdirectory(hosts/c)
add_subdirectory(tools)
if(HEKLA_BUILD_PROVIDER OR HEKLA_BUILD_PYTHON)
  add_subdirectory(hosts/onnxruntime)
endif()
if(HEKLA_BUILD_PYTHON)
  add_subdirectory(hosts/python)
endif()
hekla_check_layers()
include(cmake/install.cmake)
if(HEKLA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
  if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(benchmark)
    add_subdirectory(examples EXCLUDE_FROM_ALL)
  endif()
endif()
