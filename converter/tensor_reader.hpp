#pragma once

#include <hekla_onnx.pb.h>

#include <memory>
#include <unordered_map>

#include "converter/external_data.hpp"
#include "hekla/error.hpp"
#include "hekla/tensor.hpp"

namespace hekla {

/// Something that is sound ONNX, but that Hekla cannot hold.
class Lacking : public Error {
 public:
  using Error::Error;
};

/// The type with this ONNX number. Throws `Lacking`, with ONNX's name for it, if Hekla lacks it.
DataType read_data_type(std::int32_t number);

/// Turns a model's tensors, however they are stored, into dense ones that are aligned to their element size.
/// Wherever it can, a result points into the message or the external file, and keeps that alive.
class TensorReader {
 public:
  /// Every message given to `read` must be a part of `owner`, which was read from `path`.
  TensorReader(std::shared_ptr<const void> owner, const std::filesystem::path& path)
      : owner_(std::move(owner)), external_(path) {}

  Tensor read(const onnx::TensorProto& stored);
  Tensor read(const onnx::SparseTensorProto& stored);
  [[nodiscard]] const ExternalData& external_data() const { return external_; }

 private:
  MappedFile read_bytes(const onnx::TensorProto& stored, DataType type, std::size_t size);
  MappedFile read_external(const onnx::TensorProto& stored, std::size_t size);

  std::shared_ptr<const void> owner_;
  ExternalData external_;
  std::size_t densified_bytes_ = 0;
  /// By message, since a function's constants are read again at every call.
  std::unordered_map<const void*, Tensor> tensors_;
};

}  // namespace hekla
