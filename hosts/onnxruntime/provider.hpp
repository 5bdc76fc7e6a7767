#pragma once

#include "hekla/session.hpp"
#include "hosts/onnxruntime/runtime.hpp"

namespace hekla::ort {

/// The provider of one of the runtime's sessions. It claims subgraphs, and makes a session of Hekla's for each.
class Provider : public OrtEp {
 public:
  Provider(Device device, SessionOptions options);

 private:
  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused, OrtNodeComputeInfo** results) const;

  Device device_;
  SessionOptions options_;
};

}  // namespace hekla::ort
