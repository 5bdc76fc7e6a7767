# The provider reaches ONNX Runtime through a table of functions, and links nothing of it.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)

hekla_sources(sources .)
hekla_add_shared_library(hekla_onnxruntime ${sources})
hekla_unite(hekla_onnxruntime)
add_library(hekla::onnxruntime ALIAS hekla_onnxruntime)
set_target_properties(hekla_onnxruntime PROPERTIES EXPORT_NAME onnxruntime)
target_include_directories(hekla_onnxruntime PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(hekla_onnxruntime SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_compile_definitions(hekla_onnxruntime PRIVATE HEKLA_EXPORTING ORT_API_MANUAL_INIT "HEKLA_VERSION=\"${PROJECT_VERSION}\"")
target_precompile_headers(hekla_onnxruntime PRIVATE <onnxruntime_cxx_api.h> <filesystem> <future> <map> <set>)
target_link_libraries(hekla_onnxruntime PRIVATE hekla::hekla)
