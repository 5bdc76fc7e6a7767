#pragma once

#include "hekla/session.hpp"
#include "hosts/onnxruntime/memory.hpp"

namespace hekla::ort {

/// The provider of one of the runtime's sessions. It claims subgraphs, and makes a session of Hekla's for each.
class Provider : public OrtEp {
 public:
  Provider(std::shared_ptr<Allocator> allocator, SessionOptions options);

 private:
  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused, OrtNodeComputeInfo** results);
  void check_patterns() const;

  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<SharedDevice> device_;
  SessionOptions options_;
  bool pattern_found_ = false;
};

}  // namespace hekla::ort
