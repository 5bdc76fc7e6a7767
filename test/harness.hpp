#pragma once

#include "runtime/context.hpp"

namespace hekla::test {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A tensor for a node: a graph input, or else a weight. One without a value leaves an optional input out.
struct Input {
  std::optional<Tensor> tensor;
  bool constant = false;
};

/// From a generator that starts anew in each test.
Input random(const Shape& shape, DataType type = DataType::float32);
/// Integers from `low` up to `high`, or floats that are spread evenly between them.
Input between(double low, double high, const Shape& shape, DataType type = DataType::float32);
Input values(const Shape& shape, const std::vector<double>& elements, DataType type = DataType::float32);
Input weight(Input input);
/// A constant list of int64.
Input list(const Shape& elements);
/// A constant of rank 0.
Input number(double value, DataType type = DataType::float32);

/// A graph that a test builds node by node. Its outputs are the values that no node reads.
class Network {
 public:
  Network() = default;
  explicit Network(std::int64_t opset) : opset_(opset) {}

  /// Each of these returns the name of the new value. A node's further outputs are that name and ".1", ".2", ….
  std::string add(const Input& input);
  /// An operator of another domain is "domain.Name".
  std::string add(std::string op, std::vector<std::string> inputs, Attributes attributes = {}, int outputs = 1);
  /// Makes a value an output even though it is read.
  void expose(const std::string& name) { graph_.outputs.push_back({.name = name}); }

  [[nodiscard]] Graph graph() const;
  [[nodiscard]] const std::vector<Tensor>& inputs() const { return inputs_; }

 private:
  std::int64_t opset_ = 23;
  Graph graph_;
  std::vector<Tensor> inputs_;
};

Network single_node(std::string op, Attributes attributes, const std::vector<Input>& inputs, int outputs = 1,
                    std::int64_t opset = 23);

/// The best device, opened once, with validation on.
const Gpu& gpu(Limits limits = Limits::device);
const Registry& registry();

/// Runs on the device in both precisions and in each tier and storage, and compares with the unfused reference.
void check(const Network& network, const Gpu& device = gpu());
void check(std::string op, Attributes attributes, const std::vector<Input>& inputs, int outputs = 1);

/// Like `check` in fp32, and the reference's first output must also be `expected`.
void expect(const Network& network, const Input& expected);
void expect(std::string op, Attributes attributes, const std::vector<Input>& inputs, const Input& expected);

/// The message with which the device refuses a network; empty if it does not.
std::string refusal(const Network& network);

/// How `got` differs from `wanted`; empty if every element is within `tolerance` of it and of the typical element.
std::string difference(const Tensor& got, const Tensor& wanted, double tolerance);

/// Fails the test on any `difference`.
void check_close(const Tensor& got, const Tensor& wanted, double tolerance);
void check_close(std::span<const Tensor> got, std::span<const Tensor> wanted, double tolerance);

/// What the device would do, worked out without one.
Plan plan_of(const Network& network,
             const PlanOptions& options = {.capabilities = {.storage_buffers = 16, .int64 = true}});

}  // namespace hekla::test
