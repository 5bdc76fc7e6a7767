// What ONNX Runtime finds in the library: a factory that offers each Vulkan device, and makes providers on them.

#include <algorithm>
#include <cstdlib>

#include "hekla/error.hpp"
#include "hosts/onnxruntime/options.hpp"
#include "hosts/onnxruntime/provider.hpp"

namespace hekla::ort {
namespace {

constexpr const char* vendor = "Hekla";

/// The runtime's policies rank every provider above its own kernels, which are many times as fast as a CPU's driver.
bool is_offered(const DeviceInfo& info) {
  const char* const asked = std::getenv("HEKLA_SOFTWARE_DEVICES");
  return info.kind != DeviceKind::cpu || (asked != nullptr && std::string_view(asked) == "1");
}

class Factory : public OrtEpFactory {
 public:
  explicit Factory(const OrtLogger* logger) : OrtEpFactory{} {
    // Without a driver the library still registers, and a program can go on with another provider.
    try {
      for (std::size_t index = 0; const DeviceInfo& info : list_devices()) {
        if (is_offered(info)) add(info, index);
        ++index;
      }
      if (devices_.empty())
        throw Error("no GPU has a Vulkan driver; HEKLA_SOFTWARE_DEVICES=1 offers drivers for the CPU");
    } catch (const Error& error) {
      ORT_CXX_LOG_NOEXCEPT(Ort::Logger(logger), ORT_LOGGING_LEVEL_WARNING, error.what());
    }
    ort_version_supported = api_version;
    GetName = [](const OrtEpFactory*) noexcept { return provider_name; };
    GetVendor = [](const OrtEpFactory*) noexcept { return vendor; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return 0U; };
    GetVersion = [](const OrtEpFactory*) noexcept { return HEKLA_VERSION; };
    GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const*, std::size_t, OrtEpDevice** offers,
                             std::size_t room, std::size_t* count) noexcept {
      return guarded([&] { static_cast<Factory*>(self)->offer({offers, room}, *count); });
    };
    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const* chosen, const OrtKeyValuePairs* const*,
                  std::size_t count, const OrtSessionOptions* options, const OrtLogger* log,
                  OrtEp** provider) noexcept {
      return guarded([&] {
        SessionOptions own = options_of(options);
        own.warning = [log](std::string_view message) {
          ORT_CXX_LOG_NOEXCEPT(Ort::Logger(log), ORT_LOGGING_LEVEL_WARNING, std::string(message).c_str());
        };
        *provider = std::make_unique<Provider>(static_cast<Factory*>(self)->best_of({chosen, count}), own).release();
      });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };
    CreateDataTransfer = [](OrtEpFactory* self, OrtDataTransferImpl** transfer) noexcept {
      return guarded([&] { *transfer = static_cast<Factory*>(self)->make_transfers().release(); });
    };
    CreateAllocator = [](OrtEpFactory* self, const OrtMemoryInfo* info, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept {
      return guarded([&] { *allocator = static_cast<Factory*>(self)->allocator_for(info); });
    };
    // A device has one allocator, which lives as long as the factory.
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  }

 private:
  struct Release {
    void operator()(OrtHardwareDevice* device) const { Ort::GetEpApi().ReleaseHardwareDevice(device); }
  };

  struct Offer {
    std::unique_ptr<OrtHardwareDevice, Release> hardware;
    std::shared_ptr<Allocator> allocator;
  };

  /// The runtime's own search may not find a Vulkan device, so each gets an entry from here.
  void add(const DeviceInfo& info, std::size_t index) {
    Ort::KeyValuePairs metadata;
    metadata.Add("Description", info.name.c_str());
    metadata.Add("driver", info.driver.c_str());
    if (info.kind != DeviceKind::cpu) metadata.Add("Discrete", info.kind == DeviceKind::discrete_gpu ? "1" : "0");
    const auto type = info.kind == DeviceKind::cpu ? OrtHardwareDeviceType_CPU : OrtHardwareDeviceType_GPU;
    OrtHardwareDevice* device = nullptr;
    Ort::ThrowOnError(Ort::GetEpApi().CreateHardwareDevice(type, 0, index, "Vulkan", metadata, &device));
    devices_.push_back({.hardware{device, {}}, .allocator = std::make_shared<Allocator>(index)});
  }

  void offer(std::span<OrtEpDevice*> offers, std::size_t& count) {
    for (count = 0; count < std::min(offers.size(), devices_.size()); ++count) {
      Ort::ThrowOnError(
          Ort::GetEpApi().CreateEpDevice(this, devices_[count].hardware.get(), nullptr, nullptr, &offers[count]));
      Ort::ThrowOnError(Ort::GetEpApi().EpDevice_AddAllocatorInfo(offers[count], devices_[count].allocator->info()));
    }
  }

  [[nodiscard]] std::shared_ptr<Allocator> best_of(std::span<const OrtHardwareDevice* const> chosen) const {
    for (const Offer& offered : devices_) {
      if (std::ranges::count(chosen, offered.hardware.get()) > 0) return offered.allocator;
    }
    throw Error("none of the chosen devices is one of Hekla's");
  }

  [[nodiscard]] Allocator* allocator_for(const OrtMemoryInfo* info) const {
    for (const Offer& offered : devices_) {
      if (offered.allocator->serves(Ort::GetEpApi().MemoryInfo_GetMemoryDevice(info))) return offered.allocator.get();
    }
    throw Error("the memory is on none of Hekla's devices");
  }

  [[nodiscard]] std::unique_ptr<Transfers> make_transfers() const {
    std::vector<std::shared_ptr<Allocator>> allocators(devices_.size());
    std::ranges::transform(devices_, allocators.begin(), &Offer::allocator);
    return std::make_unique<Transfers>(std::move(allocators));
  }

  /// The best first.
  std::vector<Offer> devices_;
};

}  // namespace
}  // namespace hekla::ort

extern "C" HEKLA_API OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* base, const OrtLogger* logger,
                                                  OrtEpFactory** factories, std::size_t room, std::size_t* count) {
  const OrtApi* const api = base->GetApi(hekla::ort::api_version);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "Hekla's provider needs ONNX Runtime 1.24 or later");
  Ort::InitApi(api);
  *count = 0;
  return hekla::ort::guarded([&] {
    if (room > 0) factories[(*count)++] = new hekla::ort::Factory(logger);
  });
}

extern "C" HEKLA_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<hekla::ort::Factory*>(factory);
  return nullptr;
}
