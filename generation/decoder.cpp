#include "generation/decoder.hpp"

#include <algorithm>
#include <ranges>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph.hpp"

namespace hekla {
namespace {

constexpr std::string_view past_prefix = "past_key_values.";

Node step_node(std::string op, std::vector<std::string> inputs, std::string output, Attributes attributes = {}) {
  return {.domain = std::string(step_domain),
          .op = std::move(op),
          .version = 1,
          .inputs = std::move(inputs),
          .outputs = {std::move(output)},
          .attributes = std::move(attributes)};
}

std::string input_at(const Node& node, std::size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : "";
}

class Rewriter {
 public:
  Rewriter(const Graph& model, Decoder& decoder) : model_(model), decoder_(decoder), graph_(decoder.graph) {}

  void rewrite() {
    graph_ = {.initializers = model_.initializers, .nodes = model_.nodes, .files = model_.files};
    if (!has(model_.inputs, "input_ids") || !has(model_.outputs, "logits"))
      fail(R"(the model is no decoder: that takes "input_ids" and gives "logits")");
    for (std::size_t index = 0; index < graph_.nodes.size(); ++index) {
      for (const std::string& name : graph_.nodes[index].outputs) producers_[name] = index;
    }
    graph_.outputs.push_back({.name = fresh("logits")});
    for (const TensorInfo& input : model_.inputs) replace(input);
    if (decoder_.caches == 0)
      fail(R"(the decoder has no cache: export it with inputs "past_key_values.0.key" and so on)");
    std::ranges::for_each(graph_.nodes, [&](Node& node) { replace_long_test(node); });
    choose_positions();
    graph_.nodes.insert(graph_.nodes.begin(), before_.begin(), before_.end());
    graph_.nodes.insert(graph_.nodes.end(), after_.begin(), after_.end());
    prune();
    const auto needs_one_length = [](const Node& node) {
      return node.domain == step_domain && (node.op == "Mask" || node.op == "Past" || node.op == "Append");
    };
    decoder_.batches = std::ranges::none_of(graph_.nodes, needs_one_length);
    verify(graph_);
  }

 private:
  static bool has(std::span<const TensorInfo> all, std::string_view name) {
    return std::ranges::count(all, name, &TensorInfo::name) > 0;
  }

  [[nodiscard]] std::string fresh(std::string name) const {
    do name += "'";
    while (producers_.contains(name) || graph_.initializers.contains(name));
    return name;
  }

  /// The node that makes a value, if it is this operator.
  Node* producer(const std::string& name, std::string_view op = {}) {
    const auto found = producers_.find(name);
    if (name.empty() || found == producers_.end()) return nullptr;
    Node& node = graph_.nodes[found->second];
    return op.empty() || node.op == op ? &node : nullptr;
  }

  [[nodiscard]] std::optional<std::int64_t> integer(const std::string& name) const {
    const auto found = graph_.initializers.find(name);
    if (found == graph_.initializers.end() || is_float(found->second.type()) ||
        element_count(found->second.shape()) != 1)
      return std::nullopt;
    return integers_of(found->second)[0];
  }

  void replace(const TensorInfo& input) {
    static const std::map<std::string_view, std::string> operators{
        {"input_ids", "Tokens"}, {"attention_mask", "Mask"}, {"position_ids", "Positions"}};
    if (input.name.starts_with(past_prefix)) {
      replace_cache(input);
    } else if (operators.contains(input.name)) {
      if (input.name == "input_ids") decoder_.token_type = input.type;
      if (input.name == "position_ids") decoder_.position_type = input.type;
      before_.push_back(
          step_node(operators.at(input.name), {}, input.name, {{"type", static_cast<std::int64_t>(input.type)}}));
    } else {
      throw Error(formatted("a generator cannot supply the decoder's input \"{}\"", input.name), Cause::unsupported);
    }
  }

  void replace_cache(const TensorInfo& past) {
    const std::string present = "present." + past.name.substr(past_prefix.size());
    Node* const maker = producer(present);
    if (maker == nullptr) fail(R"(the decoder takes "{}", and gives no "{}")", past.name, present);
    const bool pooled = maker->domain == step_domain;
    if (maker->op == "GroupQueryAttention" && (pooled || can_pool(*maker))) {
      if (!pooled) pool_attention(*maker);
      return;
    }
    if (!past.shape || past.shape->size() != 4 || (*past.shape)[1].size < 1 || (*past.shape)[3].size < 1)
      fail("\"{}\" must be declared as [batch, heads, tokens, head size], with numbers for the heads", past.name);
    const Attributes cache{{"cache", static_cast<std::int64_t>(decoder_.caches++)},
                           {"heads", (*past.shape)[1].size},
                           {"head_size", (*past.shape)[3].size},
                           {"type", static_cast<std::int64_t>(past.type)}};
    before_.push_back(step_node("Past", {}, past.name, cache));
    if (maker->op == "Concat" && maker->inputs.size() == 2 && maker->inputs[0] == past.name) {
      *maker = step_node("Append", {maker->inputs[1]}, present, cache);
    } else {
      after_.push_back(step_node("Keep", {present}, fresh(present), cache));
      graph_.outputs.push_back({.name = after_.back().outputs[0]});
    }
  }

  /// Whether the node takes its caches as they come, and has no operand with an axis for the keys.
  static bool can_pool(const Node& node) {
    return input_at(node, 3).starts_with(past_prefix) && input_at(node, 4).starts_with(past_prefix) &&
           input_at(node, 10).empty();
  }

  void pool_attention(Node& node) {
    node.domain = step_domain;
    node.attributes["cache"] = static_cast<std::int64_t>(decoder_.caches++);
    node.outputs.resize(1);
    node.inputs.resize(std::max<std::size_t>(node.inputs.size(), 10));
    // The caches, the lengths and the positions are the generator's.
    for (const std::size_t index : {3, 4, 5, 6, 9}) node.inputs[index].clear();
  }

  /// Finds `Shape(attention_mask)[1] > limit`.
  void replace_long_test(Node& node) {
    const Node* const length = node.op == "Greater" ? producer(input_at(node, 0), "Gather") : nullptr;
    const Node* const shape = length == nullptr ? nullptr : producer(input_at(*length, 0), "Shape");
    if (shape == nullptr || input_at(*shape, 0) != "attention_mask" || !shape->attributes.empty()) return;
    const std::optional<std::int64_t> limit = integer(input_at(node, 1));
    if (!limit || integer(input_at(*length, 1)) != 1 || decoder_.long_after.value_or(*limit) != *limit) return;
    decoder_.long_after = limit;
    node = step_node("IsLong", {}, node.outputs.at(0));
  }

  /// The one input of a node that varies, if the node treats each position alone.
  std::string* positionwise_input(Node& node) {
    static const std::set<std::string_view> elementwise{"Add", "Cast", "Div", "Identity", "Mul", "Tanh", "Where"};
    if (node.inputs.empty()) return nullptr;
    if (node.op == "MatMul" || node.op == "MatMulNBits") return node.inputs.data();
    const auto varies = [&](const std::string& name) {
      const auto found = graph_.initializers.find(name);
      return found == graph_.initializers.end() || found->second.shape().size() > 1;
    };
    if (!elementwise.contains(node.op) || std::ranges::count_if(node.inputs, varies) != 1) return nullptr;
    return &*std::ranges::find_if(node.inputs, varies);
  }

  /// Drops the positions whose logits are not wanted before the last matmul, where it can be found.
  void choose_positions() {
    after_.push_back(step_node("Wanted", {"logits"}, graph_.outputs[0].name));
    for (Node* node = producer("logits"); node != nullptr;) {
      std::string* const input = positionwise_input(*node);
      if (input == nullptr) return;
      if (!node->op.starts_with("MatMul")) {
        node = producer(*input);
        continue;
      }
      const Node wanted = step_node("Wanted", {*input}, fresh(*input));
      *input = wanted.outputs[0];
      graph_.nodes.insert(graph_.nodes.begin() + (node - graph_.nodes.data()), wanted);
      return;
    }
  }

  void prune() {
    std::set<std::string, std::less<>> needed;
    for (const TensorInfo& output : graph_.outputs) needed.insert(output.name);
    std::vector<Node> kept;
    for (Node& node : graph_.nodes | std::views::reverse) {
      if (std::ranges::none_of(node.outputs, [&](const auto& name) { return !name.empty() && needed.contains(name); }))
        continue;
      needed.insert(node.inputs.begin(), node.inputs.end());
      for (const Graph* const subgraph : subgraphs(node)) {
        for (const std::string_view name : outer_names(*subgraph)) needed.emplace(name);
      }
      kept.push_back(std::move(node));
    }
    graph_.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  }

  const Graph& model_;
  Decoder& decoder_;
  Graph& graph_;
  std::map<std::string, std::size_t, std::less<>> producers_;
  std::vector<Node> before_;
  std::vector<Node> after_;
};

}  // namespace

Decoder::Decoder(const Graph& model) {
  read_tensors(model, [&] {
    Rewriter(model, *this).rewrite();
    if (const auto found = model.initializers.find("generation.end_tokens"); found != model.initializers.end()) {
      for (const std::int64_t token : integers_of(found->second)) end_tokens.push_back(static_cast<Token>(token));
    }
    if (const auto found = model.initializers.find("generation.context_length"); found != model.initializers.end()) {
      if (element_count(found->second.shape()) != 1) fail("generation.context_length must be one number");
      context_length = integers_of(found->second)[0];
    }
  });
}

}  // namespace hekla
