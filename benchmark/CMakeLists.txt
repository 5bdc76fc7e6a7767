find_package(CLI11 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)

hekla_sources(sources .)
add_executable(hekla_benchmark ${sources})
hekla_unite(hekla_benchmark)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS ${unoptimized})
target_link_libraries(hekla_benchmark PRIVATE hekla_generation hekla_runtime hekla_converter hekla_internal hekla_graph CLI11::CLI11
                                              nlohmann_json::nlohmann_json)
