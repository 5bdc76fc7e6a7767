#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "backend/base/formatted.hpp"
#include "runtime/reference.hpp"
#include "test/harness.hpp"
#include "test/vulkan/heap.hpp"

namespace hekla::test {
namespace {

/// From one of the hooked calls on, all of them fail: the allocator tries again after one failure. Each function's
/// calls are counted by themselves, since threads take them in any order.
struct Faults {
  std::mutex mutex;
  std::map<std::string_view, std::size_t> calls;
  std::pair<std::string_view, std::size_t> first_failing;
  VkResult result = VK_SUCCESS;

  void fail_from(std::string_view function, std::size_t call) {
    calls.clear();
    first_failing = {function, call};
    result = VK_SUCCESS;
  }
  void heal() { fail_from({}, 0); }
};

Faults& faults() {
  static Faults shared;
  return shared;
}

/// One function for each `Line`, which stands in for `real`.
template <int Line, class... Arguments>
PFN_vkVoidFunction hooked(std::string_view name, VkResult (*real)(Arguments...)) {
  static std::pair<std::string_view, decltype(real)> own;
  own = {name, real};
  return reinterpret_cast<PFN_vkVoidFunction>(+[](Arguments... arguments) {
    std::unique_lock lock(faults().mutex);
    if (std::pair(own.first, faults().calls[own.first]++) == faults().first_failing) {
      faults().result = VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    if (faults().result != VK_SUCCESS) return faults().result;
    lock.unlock();
    return own.second(arguments...);
  });
}

PFN_vkVoidFunction with_faults(std::string_view name, PFN_vkVoidFunction real);

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  return with_faults(name, vkGetDeviceProcAddr(device, name));
}

PFN_vkVoidFunction instance_function(VkInstance instance, const char* name) {
  return with_faults(name, vkGetInstanceProcAddr(instance, name));
}

PFN_vkVoidFunction with_faults(std::string_view name, PFN_vkVoidFunction real) {
  // The loader's own entry points serve any device, which those from vkGetDeviceProcAddr need not.
#define HOOK(function)                               \
  {                                                  \
    #function, hooked<__LINE__>(#function, function) \
  }
  static const std::map<std::string_view, PFN_vkVoidFunction> hooks{
      {"vkGetDeviceProcAddr", reinterpret_cast<PFN_vkVoidFunction>(device_function)},
      HOOK(vkCreateInstance),
      HOOK(vkCreateDevice),
      HOOK(vkAllocateMemory),
      HOOK(vkMapMemory),
      HOOK(vkCreateBuffer),
      HOOK(vkBindBufferMemory),
      HOOK(vkCreateImage),
      HOOK(vkBindImageMemory),
      HOOK(vkCreateImageView),
      HOOK(vkCreateShaderModule),
      HOOK(vkCreatePipelineCache),
      HOOK(vkCreateDescriptorSetLayout),
      HOOK(vkCreatePipelineLayout),
      HOOK(vkCreateComputePipelines),
      HOOK(vkCreateDescriptorPool),
      HOOK(vkAllocateDescriptorSets),
      HOOK(vkCreateCommandPool),
      HOOK(vkAllocateCommandBuffers),
      HOOK(vkBeginCommandBuffer),
      HOOK(vkEndCommandBuffer),
      HOOK(vkCreateQueryPool),
      HOOK(vkCreateFence),
      HOOK(vkResetFences),
      HOOK(vkQueueSubmit),
  };
#undef HOOK
  return real != nullptr && hooks.contains(name) ? hooks.at(name) : real;
}

/// The Vulkan version of the device whose properties `with_small_buffers` has given last.
std::uint32_t& last_api_version() {
  static std::uint32_t shared = 0;
  return shared;
}

PFN_vkVoidFunction with_small_buffers(VkInstance instance, const char* name) {
  if (std::string_view(name) != "vkGetPhysicalDeviceProperties2") return vkGetInstanceProcAddr(instance, name);
  const PFN_vkGetPhysicalDeviceProperties2 lowered = [](VkPhysicalDevice physical, VkPhysicalDeviceProperties2* all) {
    vkGetPhysicalDeviceProperties2(physical, all);
    last_api_version() = all->properties.apiVersion;
    auto* const first = static_cast<VkPhysicalDeviceMaintenance4Properties*>(all->pNext);
    if (first != nullptr && first->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES) {
      first->maxBufferSize = 4096;
    }
  };
  return reinterpret_cast<PFN_vkVoidFunction>(lowered);
}

/// Weights, an image, state, an error flag and two submissions. After a failure it goes on with what it had made.
class Life {
 public:
  Life() {
    const std::string matmul =
        network_.add("MatMul", {network_.add(random({4, 8})), network_.add(weight(random({8, 8})))});
    const std::string rows = network_.add("Gather", {matmul, network_.add(values({2}, {3, 1}, DataType::int32))});
    network_.expose(network_.add("Add", {rows, network_.add(random({2, 8}))}));
    network_.add("Neg", {"made2"});
  }

  [[nodiscard]] Tensor expected() const { return run_reference(network_.graph(), registry(), network_.inputs())[1]; }

  Tensor live(const VkAllocationCallbacks* callbacks) {
    if (!device_)
      device_ = Device::open({}, {.get_instance_proc_addr = instance_function, .allocation_callbacks = callbacks});
    if (!session_) {
      session_.emplace(Model::from_graph(network_.graph()), *device_,
                       SessionOptions{.storage = Storage::image, .submission_seconds = 25e-6});
      session_->bind("made2", "given3", network_.inputs()[2]);
    }
    return session_->run({{"given0", network_.inputs()[0]}, {"given2", network_.inputs()[1]}}).at("made3");
  }

  void end() {
    device_.reset();
    session_.reset();
  }

 private:
  Network network_;
  std::optional<Device> device_;
  std::optional<Session> session_;
};

template <class Work>
std::optional<Error> failure_of(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace

TEST_CASE("each allocation, creation and submission may fail, and nothing is lost or leaked", "[vulkan][faults]") {
  Life life;
  Heap heap;
  const VkAllocationCallbacks callbacks = heap.callbacks();
  faults().heal();
  life.live(&callbacks);
  life.end();
  const std::map<std::string_view, std::size_t> calls = faults().calls;
  CHECK(calls.size() == 24);
  for (const auto& [function, count] : calls) {
    for (std::size_t call = 0; call < count; ++call) {
      faults().fail_from(function, call);
      const std::optional<Error> error = failure_of([&] { life.live(&callbacks); });
      INFO("call " << call << " of " << function << ": " << (error ? error->what() : "no error"));
      CHECK((error && error->cause() == Cause::out_of_memory));
      faults().heal();
      check_close(life.live(&callbacks), life.expected(), 1e-5);
      life.end();
      REQUIRE(heap.held() == 0);
    }
  }
}

TEST_CASE("a lost device is reported as such, and a new one can be opened", "[vulkan][faults]") {
  Life life;
  faults().heal();
  life.live(nullptr);
  faults().result = VK_ERROR_DEVICE_LOST;
  const std::optional<Error> error = failure_of([&] { life.live(nullptr); });
  REQUIRE(error);
  CHECK(error->cause() == Cause::device_lost);
  CHECK_THAT(error->what(), Catch::Matchers::ContainsSubstring("the device was lost"));
  life.end();
  faults().heal();
  check_close(life.live(nullptr), life.expected(), 1e-5);
}

TEST_CASE("out of memory says how much was needed and how much there is", "[vulkan][faults]") {
  const std::uint64_t mebibytes = gpu().device.info().memory_bytes >> 20;
  const std::optional<Error> error =
      failure_of([&] { allocate(gpu().device, (mebibytes + 9) << 20, vulkan::Memory::device, "too much"); });
  REQUIRE(error);
  CHECK(error->cause() == Cause::out_of_memory);
  CHECK_THAT(error->what(), Catch::Matchers::ContainsSubstring(formatted("allocate {} MiB", mebibytes + 9)) &&
                                Catch::Matchers::ContainsSubstring(formatted("has {} MiB", mebibytes)));
}

TEST_CASE("a buffer past the device's largest is refused before the driver sees it", "[vulkan][faults]") {
  const vulkan::Device device([](auto /*devices*/) { return 0; }, {.get_instance_proc_addr = with_small_buffers},
                              false);
  if (last_api_version() < VK_API_VERSION_1_3) SKIP("only Vulkan 1.3 states a largest buffer");
  CHECK(allocate(device, 4096, vulkan::Memory::host, "enough").size == 4096);
  CHECK_THROWS_WITH(allocate(device, 4097, vulkan::Memory::device, "arena"),
                    Catch::Matchers::Matches(R"(cannot allocate 4097 bytes for "arena": .* at most 4096)"));
}

}  // namespace hekla::test
