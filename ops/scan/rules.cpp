#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/scan/scan.hpp"

namespace hekla {
namespace {

auto cumulative(Function function, double identity) {
  return [=](Builder& b, const Call& call) {
    const Value& x = call.input(0);
    const std::int64_t axis = x.axis(b.integer(call.input(1)));
    if (x.count() == 0) return x;
    const Size length = x.shape[axis];
    const auto directed = [&](const Value& all) { return call.flag("reverse") ? reversed(all, axis) : all; };
    if (!call.flag("exclusive")) return directed(scan(b, function, directed(x), axis));
    const Value y = scan(b, function, slice(directed(x), axis, 0, length - 1), axis);
    const Shape after(x.shape.size());
    Shape before = after;
    before[axis] = 1;
    return directed(b.pad(y, before, after, b.filled({}, identity, x.type)));
  };
}

}  // namespace

void add_scan_rules(Rules& rules) {
  rules.add("CumProd", cumulative(Function::mul, 1), 26);
  rules.add("CumSum", cumulative(Function::add, 0), 11);
}

}  // namespace hekla
