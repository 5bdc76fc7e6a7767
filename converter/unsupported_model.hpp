#pragma once

#include <memory>

#include "backend/graph/graph.hpp"
#include "backend/graph/refusals.hpp"
#include "hekla/error.hpp"

namespace hekla {

/// What `load_onnx` throws for a sound file with parts that a `Graph` cannot hold. The converter knows no operators, so
/// it leaves the rest of the list to a caller that does.
class UnsupportedModel : public Error {
 public:
  struct Findings {
    Refusals refusals;
    Graph graph;  ///< With empty stand-ins for the refused parts.
  };

  UnsupportedModel(const std::string& message, Findings findings)
      : Error(message, Cause::unsupported), findings_(std::make_shared<const Findings>(std::move(findings))) {}

  [[nodiscard]] const Findings& findings() const { return *findings_; }

 private:
  std::shared_ptr<const Findings> findings_;
};

}  // namespace hekla
