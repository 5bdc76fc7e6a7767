#include "backend/base/files.hpp"
#include "hosts/c/handles.hpp"

using namespace hekla;
using namespace hekla::c;

hekla_status hekla_model_load(const char* path, hekla_model** model) {
  return create(model, [&] { return Model::load(path_from_utf8(text_of(path, "path"))); });
}

hekla_status hekla_model_load_bytes(const void* bytes, size_t size, hekla_model** model) {
  return create(model, [&] { return Model::load(list_of(static_cast<const std::byte*>(bytes), size, "bytes")); });
}

hekla_status hekla_model_save(const hekla_model* model, const char* path) {
  return guarded([&] { required(model, "model").model.save(path_from_utf8(text_of(path, "path"))); });
}

const hekla_tensor* hekla_model_inputs(const hekla_model* model, size_t* count) {
  return hand_out(model, std::mem_fn(&hekla_model::inputs), count);
}

const hekla_tensor* hekla_model_optional_inputs(const hekla_model* model, size_t* count) {
  return hand_out(model, std::mem_fn(&hekla_model::optional_inputs), count);
}

const hekla_tensor* hekla_model_outputs(const hekla_model* model, size_t* count) {
  return hand_out(model, std::mem_fn(&hekla_model::outputs), count);
}

void hekla_model_free(hekla_model* model) { delete model; }
