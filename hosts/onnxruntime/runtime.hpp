#pragma once

#include <onnxruntime_cxx_api.h>

#include <cstdint>
#include <exception>

namespace hekla::ort {

/// That of ONNX Runtime 1.24, whichever headers the provider is built with.
constexpr std::uint32_t api_version = 24;
constexpr const char* provider_name = "HeklaExecutionProvider";

/// Runs `work` for the runtime, into which no exception may pass.
template <class Work>
OrtStatus* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  }
}

}  // namespace hekla::ort
