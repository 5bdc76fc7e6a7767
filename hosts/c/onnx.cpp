#include "hekla/onnx.hpp"

#include "backend/base/files.hpp"
#include "hosts/c/handles.hpp"

using namespace hekla;
using namespace hekla::c;

hekla_status hekla_model_load_onnx(const char* path, hekla_model** model) {
  return create(model, [&] { return load_onnx(path_from_utf8(text_of(path, "path"))); });
}

hekla_status hekla_model_load_onnx_bytes(const void* bytes, size_t size, hekla_model** model) {
  return create(model, [&] { return load_onnx(list_of(static_cast<const std::byte*>(bytes), size, "bytes")); });
}

hekla_status hekla_model_load_decoder(const char* path, hekla_model** model) {
  return create(model, [&] { return load_decoder(path_from_utf8(text_of(path, "path"))); });
}
