#pragma once

#include <list>

#include "hekla/hekla.hpp"
#include "hosts/c/boundary.hpp"

struct hekla_model {
  explicit hekla_model(hekla::Model loaded)
      : model(std::move(loaded)),
        inputs(declare(model.inputs())),
        optional_inputs(declare(model.optional_inputs())),
        outputs(declare(model.outputs())) {}

  hekla::Model model;
  std::list<std::vector<std::int64_t>> shapes;
  std::vector<hekla_tensor> inputs;
  std::vector<hekla_tensor> optional_inputs;
  std::vector<hekla_tensor> outputs;

 private:
  std::vector<hekla_tensor> declare(const std::vector<hekla::TensorInfo>& declared) {
    std::vector<hekla_tensor> list;
    for (const auto& [name, type, axes] : declared) {
      std::vector<std::int64_t>& shape = shapes.emplace_back();
      for (std::size_t axis = 0; axes && axis < axes->size(); ++axis)
        shape.push_back(std::max<std::int64_t>((*axes)[axis].size, -1));
      const auto rank = axes ? static_cast<std::int32_t>(shape.size()) : -1;
      list.push_back({name.c_str(), static_cast<std::int32_t>(type), rank, shape.data(), nullptr});
    }
    return list;
  }
};

struct hekla_device {
  hekla::Device device;
};

struct hekla_session {
  hekla::Model model;
  hekla::Session session;
};

namespace hekla::c {

DataType type_of(const hekla_tensor& tensor);
std::vector<std::int64_t> shape_of(const hekla_tensor& tensor);
/// It refers to the caller's data.
Tensor view_of(const hekla_tensor& tensor);
DeviceOptions options_of(const hekla_device_options* given);

}  // namespace hekla::c
