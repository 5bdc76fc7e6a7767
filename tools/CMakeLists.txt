find_package(CLI11 REQUIRED CONFIG)
find_package(indicators REQUIRED CONFIG)
find_package(libzip REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)

hekla_sources(sources .)
add_executable(hekla_command ${sources})
set_target_properties(hekla_command PROPERTIES OUTPUT_NAME hekla)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS "HEKLA_VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(hekla_command PRIVATE hekla hekla_onnx hekla_internal hekla_graph CLI11::CLI11
                                            indicators::indicators libzip::zip nlohmann_json::nlohmann_json)
