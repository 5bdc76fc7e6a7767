find_package(ONNX REQUIRED CONFIG)

# Only ONNX's message classes are linked: its operator schemas, checker and inliner are sixteen times their size.
hekla_sources(sources .)
add_library(hekla_onnx STATIC ${sources})
add_library(hekla::onnx ALIAS hekla_onnx)
target_include_directories(hekla_onnx PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(hekla_onnx PRIVATE hekla_internal hekla_graph ONNX::onnx_proto protobuf::libprotobuf)
