find_package(nlohmann_json REQUIRED CONFIG)
find_package(protobuf REQUIRED CONFIG)
set(PROTOC protobuf::protoc CACHE STRING "The compiler of that release of Protocol Buffers, for the machine that builds")
# ONNX's definition of its files comes with its headers or with its Python package.
set(python_packages "")
foreach(prefix ${CMAKE_PREFIX_PATH} $ENV{CMAKE_PREFIX_PATH})
  file(GLOB found "${prefix}/lib/python3*/site-packages")
  list(APPEND python_packages ${found})
endforeach()
find_file(ONNX_PROTO onnx/onnx-ml.proto HINTS ${python_packages} PATH_SUFFIXES include REQUIRED)

# The message classes are our own copy, in our namespace and without descriptors. Protocol Buffers ends a process in
# which two libraries register the same file, and hosts often have ONNX's own loaded.
file(READ "${ONNX_PROTO}" messages)
string(REPLACE "option optimize_for = LITE_RUNTIME;" "" messages "${messages}")
string(REPLACE "package onnx;" "package hekla.onnx; option optimize_for = LITE_RUNTIME;" messages "${messages}")
file(CONFIGURE OUTPUT "${generated}/hekla_onnx.proto" CONTENT "@messages@" @ONLY)
add_custom_command(
  OUTPUT "${generated}/hekla_onnx.pb.cc" "${generated}/hekla_onnx.pb.h"
  COMMAND "${PROTOC}" "--proto_path=${generated}" "--cpp_out=${generated}" hekla_onnx.proto
  DEPENDS "${generated}/hekla_onnx.proto")
add_custom_target(hekla_messages DEPENDS "${generated}/hekla_onnx.pb.h")
add_dependencies(hekla_generated hekla_messages)

hekla_add_layer(hekla_converter converter hekla_graph)
target_sources(hekla_converter PRIVATE "${generated}/hekla_onnx.pb.cc")
set_source_files_properties("${generated}/hekla_onnx.pb.cc" PROPERTIES COMPILE_OPTIONS -w SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(hekla_converter PRIVATE <hekla_onnx.pb.h> <filesystem> <format>)
target_link_libraries(hekla_converter PUBLIC protobuf::libprotobuf-lite PRIVATE nlohmann_json::nlohmann_json)
hekla_unite(hekla_converter "converter/checkpoint/")
