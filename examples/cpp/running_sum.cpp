// Builds a graph node by node, and keeps its sum on the device from one run to the next.

#include <algorithm>
#include <hekla/hekla.hpp>
#include <iostream>

int main() {
  try {
    const hekla::Node add{.op = "Add", .version = 18, .inputs = {"x", "sum"}, .outputs = {"next_sum"}};
    if (const std::string refusal = hekla::refusal_of(add); !refusal.empty()) throw hekla::Error(refusal);
    const hekla::Node largest{.op = "ReduceMax",
                              .version = 18,
                              .inputs = {"next_sum"},
                              .outputs = {"largest"},
                              .attributes = {{"keepdims", 0}}};
    const hekla::Model model = hekla::Model::from_graph({.inputs = {{.name = "x"}, {.name = "sum"}},
                                                         .outputs = {{.name = "next_sum"}, {.name = "largest"}},
                                                         .nodes = {add, largest}});

    hekla::Session session(model, hekla::Device::open());
    session.bind("next_sum", "sum", hekla::Tensor::of(hekla::DataType::float32, {3}, std::vector(3, 0.0F)));

    const hekla::MappedTensor x = session.allocate(hekla::DataType::float32, {3});
    for (const float step : {1.0F, 2.0F, 4.0F}) {
      std::ranges::fill(x.values<float>(), step);
      std::future<hekla::Tensors> outputs = session.start({{"x", x.tensor()}});
      // Other work could go here.
      std::cout << outputs.get().at("largest").values<float>()[0] << '\n';
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
