#pragma once

#include "backend/execution/registry.hpp"
#include "ops/builder.hpp"

namespace hekla {

/// The activations of a recurrent layer. Most are operators of their own, whose rules this applies.
class Activations {
 public:
  /// The rules that `operators` must hold.
  static Registry rules();

  /// `usual` lists those of one direction, for a node that names none.
  Activations(const Registry& operators, const Call& call, const std::vector<std::string>& usual,
              std::int64_t directions);

  /// Whether every direction has these.
  [[nodiscard]] bool are(std::span<const std::string> names) const;

  /// The last axes of `x` are direction, batch and feature.
  [[nodiscard]] Value apply(Builder& b, std::size_t which, const Value& x) const;

 private:
  [[nodiscard]] Value apply(Builder& b, const Node& activation, const Value& x) const;

  const Registry& operators_;
  std::size_t per_direction_;
  std::vector<Node> nodes_;
};

}  // namespace hekla
