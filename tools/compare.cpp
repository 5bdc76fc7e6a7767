#include <algorithm>
#include <iostream>
#include <limits>
#include <utility>

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "runtime/reference.hpp"
#include "tools/phrases.hpp"
#include "tools/prepared_run.hpp"

namespace hekla::tools {
namespace {

constexpr double fp32_tolerance = 1e-4;
constexpr double fp16_tolerance = 1e-2;

struct Difference {
  double error = 0;  ///< Relative, in the L2 norm.
  bool overflows = false;
};

Difference difference_of(const Tensor& got, const Tensor& wanted, bool halves) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (got.shape() != wanted.shape()) return {.error = infinite};
  const Reals x = reals_of(got);
  const Reals y = reals_of(wanted);
  if ((!x.isFinite() && y.isFinite()).any()) return {.error = infinite, .overflows = halves};
  if ((!y.isFinite() && x != y && !(x.isNaN() && y.isNaN())).any()) return {.error = infinite};
  // Under fp16, a mask of the lowest float saturates by design.
  const double limit = halves && is_float(wanted.type()) ? half_limit : infinite;
  const auto counted = [&](const Reals& values) {
    return Reals(values.isFinite().select(values.min(limit).max(-limit), 0));
  };
  const double distance = (counted(x) - counted(y)).matrix().norm();
  return {.error = distance == 0 ? 0 : distance / counted(y).matrix().norm()};
}

/// The reference's values of the same names.
Tensors reference_values(const PreparedRun& prepared, const Tensors& observed) {
  Graph exposed = prepared.graph();
  exposed.outputs.clear();
  for (const auto& [name, tensor] : observed) exposed.outputs.push_back({.name = name});
  const std::vector<Tensor> results = run_reference(exposed, prepared.registry(), prepared.inputs());
  Tensors values;
  for (std::size_t index = 0; index < results.size(); ++index) values[exposed.outputs[index].name] = results[index];
  return values;
}

/// Of the node's worst output. Nothing if the device stores none of them.
std::optional<Difference> difference_at(const Node& node, const Tensors& got, const Tensors& wanted, bool halves) {
  std::optional<Difference> worst;
  for (const std::string& name : node.outputs) {
    if (!got.contains(name)) continue;
    const Difference found = difference_of(got.at(name), wanted.at(name), halves);
    if (!worst || found.overflows || found.error > worst->error) worst = found;
  }
  return worst;
}

}  // namespace

void compare(const SessionArguments& arguments, const std::vector<std::string>& shapes) {
  PreparedRun prepared(arguments, shapes);
  prepared.context().observe();
  prepared.run();
  const Tensors& got = prepared.context().observed();
  const Tensors wanted = reference_values(prepared, got);
  const auto is_narrow = [](const auto& value) {
    return is_float(value.second.type()) && size_of(value.second.type()) == 2;
  };
  const bool halves = arguments.precision == Precision::fp16 || std::ranges::any_of(wanted, is_narrow);
  const double tolerance = halves ? fp16_tolerance : fp32_tolerance;

  bool diverged = false;
  bool overflowed = false;
  std::cout << "  error  node\n";
  for (const Node& node : prepared.graph().nodes) {
    const std::optional<Difference> found = difference_at(node, got, wanted, halves);
    std::cout << formatted("{:>7}  {} ({})", found ? formatted("{:.1e}", found->error) : "-", name_of(node), node.op);
    if (found && found->error > tolerance && !std::exchange(diverged, true)) std::cout << "  <- first to diverge";
    if (found && found->overflows && !std::exchange(overflowed, true)) std::cout << "  <- first to overflow fp16";
    std::cout << '\n';
  }
  std::cout << formatted("{} the reference {} {:.0e} on {}\n", diverged ? "Differs from" : "Agrees with",
                         diverged ? "by more than" : "within", tolerance, device_phrase(prepared.device()));
}

}  // namespace hekla::tools
