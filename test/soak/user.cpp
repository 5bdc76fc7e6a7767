// Runs "módel þ.onnx", whose input x and output y are three floats, through the C library and then in ONNX Runtime with
// nothing left to its CPU. It is compiled against a bundle, as a user's program is.

#include <hekla/hekla.h>
#include <onnxruntime_cxx_api.h>

#include <array>
#include <filesystem>
#include <iostream>
#include <span>

namespace {

constexpr std::u8string_view model_name = u8"módel þ.onnx";
constexpr std::array<std::int64_t, 1> shape{3};

void print(const float* values) {
  for (const float value : std::span(values, 3)) std::cout << value << ' ';
}

void check(hekla_status status) {
  if (status != HEKLA_OK) throw std::runtime_error(hekla_last_error());
}

void run_directly(std::span<float> x) {
  hekla_model* model = nullptr;
  // The cause must cross from one library to the other.
  if (hekla_model_load_onnx("absent.onnx", &model) != HEKLA_FAILED) throw std::runtime_error("loaded nothing");
  std::cout << hekla_last_error() << '\n';

  hekla_device* device = nullptr;
  hekla_session* session = nullptr;
  hekla_tensors* outputs = nullptr;
  check(hekla_model_load_onnx(reinterpret_cast<const char*>(model_name.data()), &model));
  check(hekla_device_open(nullptr, nullptr, &device));
  check(hekla_session_create(model, device, nullptr, &session));
  const hekla_tensor input{.name = "x", .type = HEKLA_FLOAT32, .rank = 1, .shape = shape.data(), .data = x.data()};
  check(hekla_session_run(session, &input, 1, &outputs));
  print(static_cast<const float*>(hekla_tensors_list(outputs, nullptr)->data));
  hekla_tensors_free(outputs);
  hekla_session_free(session);
  hekla_device_free(device);
  hekla_model_free(model);
}

void run_in_provider(std::span<float> x) {
  Ort::Env environment;
  // ONNX Runtime looks beside itself.
  const bool windows = std::filesystem::path::preferred_separator == '\\';
  const std::filesystem::path provider = windows ? "hekla_onnxruntime.dll" : "libhekla_onnxruntime.so";
  environment.RegisterExecutionProviderLibrary("hekla", provider.native());
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [](Ort::ConstEpDevice one) { return !std::string_view(one.EpName()).starts_with("Hekla"); });
  Ort::SessionOptions options;
  options.AppendExecutionProvider_V2(environment, devices, Ort::KeyValuePairs());
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  Ort::Session session(environment, std::filesystem::path(model_name).c_str(), options);
  const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const Ort::Value input = Ort::Value::CreateTensor(host, x.data(), x.size(), shape.data(), shape.size());
  const char* const input_name = "x";
  const char* const output_name = "y";
  print(session.Run(Ort::RunOptions(), &input_name, &input, 1, &output_name, 1).at(0).GetTensorData<float>());
}

}  // namespace

int main() try {
  std::array x{1.0F, 2.0F, 3.0F};
  run_directly(x);
  run_in_provider(x);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
