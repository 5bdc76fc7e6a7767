// What ONNX Runtime finds in the library: a factory that offers each Vulkan device, and makes providers on them.

#include <algorithm>

#include "hekla/error.hpp"
#include "hosts/onnxruntime/provider.hpp"

namespace hekla::ort {
namespace {

constexpr const char* vendor = "Hekla";

Precision precision_of(const OrtSessionOptions* options) {
  const std::string name =
      Ort::ConstSessionOptions(options).GetConfigEntryOrDefault("ep.heklaexecutionprovider.precision", "model");
  if (name == "model") return Precision::model;
  if (name == "fp32") return Precision::fp32;
  if (name == "fp16") return Precision::fp16;
  throw Error("the option `precision` must be model, fp32 or fp16, not " + name);
}

class Factory : public OrtEpFactory {
 public:
  explicit Factory(const OrtLogger* logger) : OrtEpFactory{} {
    // Without a driver the library still registers, and a program can go on with another provider.
    try {
      std::ranges::for_each(list_devices(), [&](const DeviceInfo& info) { add(info); });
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
                  std::size_t count, const OrtSessionOptions* options, const OrtLogger*, OrtEp** provider) noexcept {
      return guarded([&] {
        const SessionOptions own{.precision = precision_of(options)};
        *provider = std::make_unique<Provider>(static_cast<Factory*>(self)->open_best({chosen, count}), own).release();
      });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };
    // Tensors pass in host memory. The runtime calls these without looking whether they are there.
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
      *transfer = nullptr;
      return nullptr;
    };
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept -> OrtStatus* {
      *allocator = nullptr;
      return nullptr;
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  }

 private:
  struct Release {
    void operator()(OrtHardwareDevice* device) const { Ort::GetEpApi().ReleaseHardwareDevice(device); }
  };

  /// The runtime's own search may not find a Vulkan device, so each gets an entry from here.
  void add(const DeviceInfo& info) {
    Ort::KeyValuePairs metadata;
    metadata.Add("Description", info.name.c_str());
    metadata.Add("driver", info.driver.c_str());
    const auto type = info.kind == DeviceKind::cpu ? OrtHardwareDeviceType_CPU : OrtHardwareDeviceType_GPU;
    OrtHardwareDevice* device = nullptr;
    Ort::ThrowOnError(Ort::GetEpApi().CreateHardwareDevice(type, 0, devices_.size(), "Vulkan", metadata, &device));
    devices_.emplace_back(device);
  }

  void offer(std::span<OrtEpDevice*> offers, std::size_t& count) {
    for (count = 0; count < std::min(offers.size(), devices_.size()); ++count) {
      Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(this, devices_[count].get(), nullptr, nullptr, &offers[count]));
    }
  }

  Device open_best(std::span<const OrtHardwareDevice* const> chosen) const {
    for (std::size_t index = 0; index < devices_.size(); ++index) {
      if (std::ranges::count(chosen, devices_[index].get()) > 0) return Device::open(std::to_string(index));
    }
    throw Error("none of the chosen devices is one of Hekla's");
  }

  /// In the order of `list_devices`.
  std::vector<std::unique_ptr<OrtHardwareDevice, Release>> devices_;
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
