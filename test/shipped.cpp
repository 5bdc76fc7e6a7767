#include "test/shipped.hpp"

#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <set>

namespace hekla::test {
namespace {

std::optional<Gpu>& shipped() {
  static std::optional<Gpu> device;
  return device;
}

class ShippedLifecycle : public Catch::EventListenerBase {
 public:
  using EventListenerBase::EventListenerBase;
  void testRunEnded(const Catch::TestRunStats& /*statistics*/) override { shipped().reset(); }
};

}  // namespace

CATCH_REGISTER_LISTENER(ShippedLifecycle)

bool validation_adds_barriers(const Plan& plan) {
  for (const std::vector<std::size_t>& level : plan.levels) {
    std::set<TensorId> written;
    for (const std::size_t index : level) {
      const Dispatch& dispatch = plan.encoding.dispatches[index];
      if (dispatch.shader.row_by_row) return true;
      for (const Binding& binding : dispatch.bindings) {
        if (binding.written && !written.insert(binding.tensor).second) return true;
      }
    }
  }
  return false;
}

const Gpu& shipped_gpu() {
  if (!shipped()) shipped() = DeviceAccess::gpu(DeviceAccess::open({}, {}, false));
  return shipped().value();
}

}  // namespace hekla::test
