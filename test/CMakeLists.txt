find_package(Catch2 3 REQUIRED)

hekla_sources(sources .)
add_executable(hekla_tests ${sources})
target_precompile_headers(hekla_tests PRIVATE <catch2/catch_test_macros.hpp> <Eigen/Core> <filesystem> <format> <map> <random>)
target_link_libraries(hekla_tests PRIVATE hekla hekla_internal hekla_graph Catch2::Catch2WithMain)
add_test(NAME hekla_tests COMMAND hekla_tests)
