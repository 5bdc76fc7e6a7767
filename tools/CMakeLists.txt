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

add_library(hekla_tensor_files STATIC npy.cpp npz.cpp)
hekla_unite(hekla_tensor_files)
target_precompile_headers(hekla_tensor_files REUSE_FROM hekla_base)
target_link_libraries(hekla_tensor_files PRIVATE hekla_internal hekla_graph libzip::zip)

hekla_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/np[yz]\\.cpp$")
add_executable(hekla_command ${sources} ${command_resources})
hekla_unite(hekla_command "tools/[a-h]")
add_executable(hekla::command ALIAS hekla_command)
set_target_properties(hekla_command PROPERTIES OUTPUT_NAME hekla EXPORT_NAME command)
# Optimizing the parser of arguments would take longer than any other file, and gain nothing.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS ${unoptimized} SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS "HEKLA_VERSION=\"${PROJECT_VERSION}\"")
target_include_directories(hekla_command SYSTEM PRIVATE "${PNG_INCLUDE_DIR}" "${EXIF_INCLUDE_DIR}")
target_precompile_headers(hekla_command PRIVATE <Eigen/Core> <algorithm> <filesystem> <format> <functional> <future> <iostream> <map>)
target_link_libraries(hekla_command PRIVATE hekla_generation hekla_runtime hekla_converter hekla_internal hekla_graph CLI11::CLI11
                                            hekla_tensor_files indicators::indicators muparser::muparser
                                            nlohmann_json::nlohmann_json JPEG::JPEG "${PNG_LIBRARY}" "${EXIF_LIBRARY}")
