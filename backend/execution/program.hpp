#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "backend/base/digest.hpp"
#include "backend/execution/device_tensor.hpp"
#include "backend/execution/primitive.hpp"

namespace hekla {

class LoopEdge;
class Symbols;

/// Operations that run several times: see backend/execution/loop_edge.hpp.
struct Loop {
  LoopId parent = 0;
  std::int64_t iterations = 1;
  /// The most iterations that loops within it, multiplied where they nest, take in one of its own.
  std::int64_t inner_iterations = 1;
};

/// Where the device keeps a tensor.
enum class Residence : std::uint8_t {
  arena,    ///< An activation, in the arena or in an image.
  weights,  ///< A constant that is worth keeping: the host folds it, and the device does not compute it.
  carried,  ///< A buffer of its own, since it passes to later segments or runs.
};

/// What a program knows about one of its tensors.
struct Slot {
  DataType type = DataType::float32;
  Size count;
  Geometry geometry;  ///< Only where `count` is fixed.
  /// The operations that write it, each its own elements.
  SmallVector<std::size_t, 2> producers;
  /// Its elements, if they are given or have been worked out.
  std::optional<Tensor> data;
  /// If set, it is a quantized weight. The device holds the bytes that its producer decodes, in place of its elements.
  std::shared_ptr<const WeightFormat> format;
  /// Its elements, if they are integers that depend on open sizes.
  std::vector<Size> sizes;
  /// It depends on no input's elements, so the host can work it out. That pins any open size that it depends on.
  bool constant = false;
  Residence residence = Residence::arena;
  /// `data` belongs to the model, so its address identifies it.
  bool in_model = false;

  /// A rule has made it from doubles, where the model asks for no such cast.
  bool narrowed = false;
  /// How many stored elements its producers read.
  std::int64_t source_count = 0;
  /// The innermost loop whose iterations each write it anew.
  LoopId loop = 0;

  [[nodiscard]] bool is_folded() const { return residence == Residence::weights; }
  [[nodiscard]] bool is_carried() const { return residence == Residence::carried; }
  void fold_if(bool worth_it) {
    if (!is_carried()) residence = constant && worth_it ? Residence::weights : Residence::arena;
  }
};

/// Up to this many elements, a constant is too small for its storage to matter.
constexpr std::int64_t small_constant = 16384;

/// State that grows along an axis, as the indices of a program's input and output. Both are stored alike.
struct Cache {
  std::size_t input = 0;
  std::size_t output = 0;
};

/// A model lowered for some input shapes: operations on tensors, each element written once an iteration.
class Program {
 public:
  /// Called between the steps of long work, which it may end by throwing.
  using Checkpoint = std::function<void()>;

  Value add_input(DataType type, const Sizes& shape);
  Value add_constant(const Tensor& tensor, bool in_model = false);
  /// A tensor for operations to write. All of them are added before any that reads it.
  Value add_tensor(DataType type, const Sizes& shape);
  void add(Operation operation);
  /// Gives `node` as their source to the operations from `first` on that have none.
  void name_source(std::size_t first, const Node* node);

  [[nodiscard]] std::size_t operation_count() const { return operations_.size(); }
  [[nodiscard]] std::size_t tensor_count() const { return slots_.size(); }
  [[nodiscard]] const Slot& slot(TensorId tensor) const { return slots_[tensor]; }
  [[nodiscard]] Slot& slot(TensorId tensor) { return slots_[tensor]; }
  /// A pass may change an operation into any that writes the same elements.
  [[nodiscard]] Operation& operation(std::size_t index) { return operations_[index]; }
  [[nodiscard]] const Operation& operation(std::size_t index) const { return operations_[index]; }

  /// Whether the host can tell the elements of `x` without pinning a size.
  [[nodiscard]] bool is_known(const Value& x) const { return slots_[x.tensor].is_folded() && is_fixed(x); }
  /// Whether `x` shows all of its tensor, in the order of memory.
  [[nodiscard]] bool is_whole(const Value& x) const;
  /// The device's operation that alone writes the tensor of `x`, as its only output and in the order of memory.
  [[nodiscard]] const Operation* producer(const Value& x) const;

  /// The bytes of a tensor that has a format.
  [[nodiscard]] const Value& blocks_of(TensorId tensor) const {
    return operations_[slots_[tensor].producers[0]].inputs[0];
  }

  /// The operation's primitive, if that is the edge of a loop.
  [[nodiscard]] const LoopEdge* edge(const Operation& operation) const;
  /// The loop in each of whose iterations an operation runs.
  [[nodiscard]] LoopId loop_of(const Operation& operation) const;
  /// Works out `Slot::loop` again, after passes have changed what operations read.
  void update_loops(std::span<const std::size_t> live);

  /// The operations that the device must run to make the outputs, each after those that it needs.
  [[nodiscard]] std::vector<std::size_t> live_operations() const;
  /// For each tensor, how often live operations read it and how often it is an output. A read from a loop within
  /// the tensor's own counts as several.
  [[nodiscard]] std::vector<int> use_counts() const;

  /// Works out constant values with the reference. Safe to call from several threads.
  [[nodiscard]] std::vector<Tensor> evaluate(std::span<const Value> values, const Checkpoint& checkpoint = {}) const;
  /// Likewise for one, which is kept for later questions.
  Tensor value_of(const Value& x, const Checkpoint& checkpoint = {});
  /// Equal for constant tensors that are made the same way, in any program of the same model.
  [[nodiscard]] Digest identity(TensorId tensor) const;

  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<Loop> loops{Loop()};
  std::vector<Cache> caches;
  /// The open sizes of the inputs, if there can be any.
  Symbols* symbols = nullptr;
  /// The nodes that compute in fp32 under any precision, as the user or their rules ask.
  std::set<const Node*> fp32_nodes;
  /// The inputs of those that the user has named, since a node that only makes a view leaves no operation.
  std::vector<TensorId> fp32_tensors;
  /// If present, lowering notes here the outputs of the main graph's nodes, and a run returns those that it stores.
  std::optional<std::map<std::string_view, Value>> observed;

 private:
  /// The operations behind `roots` in an order in which they can run, looking past no tensor that is `given`.
  [[nodiscard]] std::vector<std::size_t> ancestors(std::span<const Value> roots, bool (*given)(const Slot&)) const;
  /// The same, where `is_new` notes each operation that is reached and says whether it was for the first time.
  template <class Given, class IsNew>
  [[nodiscard]] std::vector<std::size_t> walk(std::span<const Value> roots, Given given, IsNew is_new) const;

  // Deques, so that passes can hold references while they add.
  std::deque<Slot> slots_;
  std::deque<Operation> operations_;
};

}  // namespace hekla
