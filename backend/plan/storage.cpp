#include "backend/plan/storage.hpp"

namespace hekla {
namespace {

DeviceTensor storage_of(const Slot& slot, Precision precision, bool computed_with) {
  DeviceTensor tensor{.storage = slot.type, .count = slot.count};
  if (!is_float(slot.type) || (slot.type == DataType::float64 && precision != Precision::fp32)) return tensor;
  if (precision == Precision::fp32 || slot.wide) {
    if (!slot.folded && !slot.carried) tensor.storage = DataType::float32;
    return tensor;
  }
  tensor.half = slot.type == DataType::float16 || (precision == Precision::fp16 && slot.type == DataType::float32);
  // Small constants lose accuracy and save nothing as halves, unless a primitive computes with them.
  const bool keeps_type = slot.folded ? slot.count <= small_constant && !computed_with : slot.huge || slot.carried;
  if (tensor.half && !keeps_type) tensor.storage = DataType::float16;
  return tensor;
}

}  // namespace

std::vector<DeviceTensor> choose_storage(const Program& program, std::span<const std::size_t> live,
                                         Precision precision) {
  std::vector<bool> computed_with(program.tensor_count());
  for (const std::size_t index : live) {
    const Operation& operation = program.operation(index);
    if (operation.primitive->moves_elements()) continue;
    for (const Value& x : operation.inputs) computed_with[x.tensor] = true;
  }

  std::vector<DeviceTensor> tensors;
  tensors.reserve(program.tensor_count());
  for (TensorId id = 0; id < program.tensor_count(); ++id) {
    tensors.push_back(storage_of(program.slot(id), precision, computed_with[id]));
  }

  for (const Value& x : program.outputs) {
    if (!program.slot(x.tensor).folded) tensors[x.tensor].storage = x.type;
    if (program.slot(x.tensor).kept_as_half) tensors[x.tensor].storage = DataType::float16;
  }
  for (const Value& x : program.inputs) {
    DeviceTensor& tensor = tensors[x.tensor];
    tensor.storage = x.type;
    tensor.saturate = tensor.half && tensor.storage == DataType::float32;
  }
  return tensors;
}

}  // namespace hekla
