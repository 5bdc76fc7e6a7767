find_package(CLI11 REQUIRED CONFIG)
find_package(indicators REQUIRED CONFIG)
find_package(JPEG REQUIRED)
find_package(libzip REQUIRED CONFIG)
find_package(muparser REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
# CMake's own module would also want zlib's headers, which a user of libpng does not need.
find_path(PNG_INCLUDE_DIR png.h REQUIRED)
find_library(PNG_LIBRARY NAMES png16 png REQUIRED)
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)

hekla_sources(sources .)
add_executable(hekla_command ${sources})
set_target_properties(hekla_command PROPERTIES OUTPUT_NAME hekla)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS "HEKLA_VERSION=\"${PROJECT_VERSION}\"")
target_include_directories(hekla_command SYSTEM PRIVATE "${PNG_INCLUDE_DIR}" "${EXIF_INCLUDE_DIR}")
target_precompile_headers(hekla_command PRIVATE <Eigen/Core> <algorithm> <filesystem> <format> <functional> <iostream> <map>)
target_link_libraries(hekla_command PRIVATE hekla hekla_onnx hekla_internal hekla_graph CLI11::CLI11
                                            indicators::indicators libzip::zip muparser::muparser
                                            nlohmann_json::nlohmann_json JPEG::JPEG "${PNG_LIBRARY}" "${EXIF_LIBRARY}")
