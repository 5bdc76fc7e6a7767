#include "ops/rules.hpp"

#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"

namespace hekla {

void add_gather_rules(Rules& rules) {
  rules.add("Gather", [](Builder& b, const Call& call) {
    return gather(b, call.input(0), call.input(1), call.integer("axis", 0));
  });
  rules.add("GatherElements", [](Builder& b, const Call& call) {
    return gather_elements(b, call.input(0), call.input(1), call.integer("axis", 0));
  });
}

}  // namespace hekla
