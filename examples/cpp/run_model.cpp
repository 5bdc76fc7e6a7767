// Runs a model on inputs of all ones, and prints the shapes of its outputs.

#include <hekla/hekla.hpp>
#include <hekla/onnx.hpp>
#include <iostream>

int main(int count, char** words) {
  try {
    if (count != 2) throw hekla::Error("usage: run_model MODEL.onnx");
    const hekla::Model model = hekla::load_onnx(words[1]);
    hekla::Session session(model, hekla::Device::open(), {.precision = hekla::Precision::fp16});

    hekla::Tensors inputs;
    for (const hekla::TensorInfo& input : model.inputs()) {
      std::vector<std::int64_t> shape;
      std::size_t elements = 1;
      for (const hekla::Dimension& axis : input.shape.value())
        elements *= shape.emplace_back(axis.size < 0 ? 1 : axis.size);
      inputs[input.name] = hekla::Tensor::of(hekla::DataType::float32, shape, std::vector(elements, 1.0F));
    }

    for (const auto& [name, tensor] : session.run(inputs)) {
      std::cout << name;
      for (const std::int64_t size : tensor.shape()) std::cout << ' ' << size;
      std::cout << '\n';
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
