add_library(hekla_c OBJECT device.cpp generator.cpp graph.cpp model.cpp session.cpp status.cpp tensor.cpp vulkan.cpp)
hekla_unite(hekla_c)
target_precompile_headers(hekla_c REUSE_FROM hekla_base)
target_link_libraries(hekla_c PRIVATE hekla_internal Vulkan::Headers)

# The two public libraries: the C++ API's code, with the C API on top of it.
hekla_add_shared_library(hekla $<TARGET_OBJECTS:hekla_generation> $<TARGET_OBJECTS:hekla_runtime>
                         $<TARGET_OBJECTS:hekla_execution> $<TARGET_OBJECTS:hekla_graph>)
add_library(hekla::hekla ALIAS hekla)
target_include_directories(hekla PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hekla INTERFACE cxx_std_20)
target_link_libraries(hekla PRIVATE hekla_c hekla_runtime)

hekla_add_shared_library(hekla_onnx onnx.cpp $<TARGET_OBJECTS:hekla_converter>)
add_library(hekla::onnx ALIAS hekla_onnx)
include("${PROJECT_SOURCE_DIR}/cmake/private_protobuf.cmake")
hekla_link_private_protobuf(hekla_onnx)
# On Windows a static library cannot replace what was already imported, so those come first.
target_link_libraries(hekla_onnx PRIVATE $<$<PLATFORM_ID:Windows>:hekla_graph> PUBLIC hekla PRIVATE hekla_internal hekla_converter)
# It takes a few internal functions from the static libraries, and must not export their neighbours a second time.
target_link_options(hekla_onnx PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

set_target_properties(hekla hekla_onnx PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(hekla_onnx PROPERTIES EXPORT_NAME onnx)
