#include "converter/checkpoint/decoder_graph.hpp"

#include <cmath>
#include <numeric>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/graph.hpp"

namespace hekla::checkpoint {
namespace {

using Name = std::string;
using Names = std::vector<Name>;

constexpr std::int64_t decoder_opset = 21;

Node node_of(std::string op, Names inputs, Names outputs, Attributes attributes = {}, std::string domain = "") {
  const std::int64_t version = domain.empty() ? decoder_opset : 1;
  return {"", std::move(domain), std::move(op), version, std::move(inputs), std::move(outputs), std::move(attributes)};
}

Attribute type_attribute(DataType type) { return static_cast<std::int64_t>(type); }

/// Each function adds nodes and returns the name of their result.
class DecoderGraph {
 public:
  DecoderGraph(const Description& model, Weights& weights) : model_(model), names_(model.names), weights_(weights) {}

  Graph build() && {
    if (model_.heads % model_.kv_heads != 0)
      fail("{} heads cannot share {} key-value heads", model_.heads, model_.kv_heads);
    const Weight* const table = weights_.find(names_.embedding + ".weight");
    const std::int64_t vocabulary = table == nullptr || table->shape.empty() ? 0 : table->shape[0];
    const Dimension batch{.name = "batch_size"};
    const Dimension tokens{.name = "sequence_length"};
    graph_.inputs = {{"input_ids", DataType::int64, {{batch, tokens}}},
                     {"attention_mask", DataType::int64, {{batch, {.name = "total_sequence_length"}}}}};
    graph_.outputs = {{"logits", DataType::float32, {{batch, tokens, {.size = vocabulary}}}}};
    add_lengths();

    const Name embedding = weight(names_.embedding + ".weight", {vocabulary, model_.width});
    Name x = add("Gather", {embedding, "input_ids"}, "embedded");
    if (model_.architecture.is_gemma)
      x = add("Mul", {x, real(std::sqrt(static_cast<double>(model_.width)))}, "embedded/scaled");
    for (std::size_t layer = 0; layer < model_.windows.size(); ++layer) x = add_layer(x, layer);
    x = norm(x, names_.final_norm);
    const Name head = names_.head + ".weight";
    x = matmul(x, weights_.find(head) == nullptr ? embedding : weight(head, {vocabulary, model_.width}), names_.head);
    if (model_.logit_soft_cap != 0) {
      const Name cap = real(model_.logit_soft_cap);
      add("Mul", {add("Tanh", {add("Div", {x, cap}, "logits/divided")}, "logits/bounded"), cap}, "logits/capped");
    }
    graph_.nodes.back().outputs = {"logits"};

    graph_.initializers["generation.end_tokens"] =
        Tensor::of(DataType::int64, {std::ssize(model_.end_tokens)}, model_.end_tokens);
    graph_.initializers["generation.context_length"] =
        Tensor::of(DataType::int64, {}, std::vector{model_.context_length});
    graph_.files = weights_.files();
    return std::move(graph_);
  }

 private:
  Name add(std::string op, Names inputs, Name output, Attributes attributes = {}, std::string domain = "") {
    graph_.nodes.push_back(
        node_of(std::move(op), std::move(inputs), {output}, std::move(attributes), std::move(domain)));
    return output;
  }

  Name constant(Name name, Tensor tensor) {
    return graph_.initializers.emplace(std::move(name), std::move(tensor)).first->first;
  }
  Name real(double value) {
    return constant(formatted("real/{}", value),
                    Tensor::of(DataType::float32, {}, std::vector{static_cast<float>(value)}));
  }
  Name integer(std::int64_t value) {
    return constant(formatted("integer/{}", value), Tensor::of(DataType::int64, {}, std::vector{value}));
  }
  Name axes(std::int64_t axis) {
    return constant(formatted("axes/{}", axis), Tensor::of(DataType::int64, {1}, std::vector{axis}));
  }

  Name as_floats(const Weight& stored) {
    Name name = constant(stored.name, stored.stored.value_or(Tensor()));
    const DataType type = graph_.initializers.at(name).type();
    if (type == DataType::float32) return name;
    if (type == DataType::uint8)
      return add("DequantizeBlocks", {name}, name + "/floats", {{"format", stored.format}}, "hekla");
    return add("Cast", {name}, name + "/floats", {{"to", type_attribute(DataType::float32)}});
  }

  Name weight(const Name& name, const std::vector<std::int64_t>& shape) {
    return as_floats(weights_.take(name, shape));
  }

  Name matmul(const Name& x, const Name& rows, const Name& name) {
    return add("MatMul", {x, add("Transpose", {rows}, name + "/transposed")}, name + "/matmul");
  }

  Name linear(const Name& x, const Name& name, std::int64_t from, std::int64_t to) {
    Name y = matmul(x, weight(name + ".weight", {to, from}), name);
    if (weights_.find(name + ".bias") == nullptr) return y;
    return add("Add", {y, weight(name + ".bias", {to})}, name + "/biased");
  }

  /// Several linear layers whose weights are consecutive rows of one tensor.
  Names joined_linears(const Name& x, const Name& name, const std::vector<std::int64_t>& widths) {
    const Weight& whole = weights_.take(name + ".weight", {std::reduce(widths.begin(), widths.end()), model_.width});
    Names results;
    for (std::int64_t first = 0; const std::int64_t width : widths) {
      const Weight part = whole.rows(first, width);
      results.push_back(matmul(x, as_floats(part), part.name));
      first += width;
    }
    return results;
  }

  Name gains(const Name& name, std::int64_t width) {
    const Name stored = weight(name + ".weight", {width});
    return model_.offsets_norms ? add("Add", {stored, real(1)}, name + "/gains") : stored;
  }

  Name norm(const Name& x, const Name& name) {
    return add("SimplifiedLayerNormalization", {x, gains(name, model_.width)}, name + "/normal",
               {{"epsilon", static_cast<float>(model_.epsilon)}});
  }

  void add_lengths() {
    const Attributes to_int32{{"to", type_attribute(DataType::int32)}};
    const Name counts = add("ReduceSum", {"attention_mask", axes(1)}, "lengths");
    add("Cast", {add("Sub", {counts, integer(1)}, "last_positions")}, "seqlens_k", to_int32);
    const Name total = add("Gather", {add("Shape", {"attention_mask"}, "mask_shape"), integer(1)}, "total_length");
    add("Cast", {total}, "total_sequence_length", to_int32);
  }

  Names table_constants(const Rotary& rotary, const Name& name) {
    const auto [cosines, sines] = rotary.tables(model_.context_length);
    return {constant(name + "/cosines", cosines), constant(name + "/sines", sines)};
  }

  static Attribute branch_giving(const Names& tables) {
    Graph branch;
    for (const Name& table : tables) {
      branch.nodes.push_back(node_of("Identity", {table}, {table + "/chosen"}));
      branch.outputs.push_back({.name = table + "/chosen"});
    }
    return std::make_shared<const Graph>(std::move(branch));
  }

  /// The cosines and the sines, which layers share.
  const Names& rotary_tables(bool has_window) {
    if (has_window && model_.local_rotary) {
      if (local_tables_.empty()) local_tables_ = table_constants(*model_.local_rotary, "local_rotary");
      return local_tables_;
    }
    if (!tables_.empty()) return tables_;
    tables_ = table_constants(model_.rotary.value(), "rotary");
    if (model_.long_rotary && model_.trained_length < model_.context_length) {
      const Attributes branches{{"then_branch", branch_giving(table_constants(*model_.long_rotary, "long_rotary"))},
                                {"else_branch", branch_giving(tables_)}};
      const Name is_long = add("Greater", {"total_length", integer(model_.trained_length)}, "is_long");
      tables_ = {"cosines", "sines"};
      graph_.nodes.push_back(node_of("If", {is_long}, tables_, branches));
    }
    return tables_;
  }

  Name attention(const Name& x, const Name& prefix, std::size_t layer) {
    const std::int64_t query_width = model_.heads * model_.head_size;
    const std::int64_t kv_width = model_.kv_heads * model_.head_size;
    Names inputs = model_.architecture.joins_projections
                       ? joined_linears(x, prefix + names_.joined_attention, {query_width, kv_width, kv_width})
                       : Names{linear(x, prefix + names_.query, model_.width, query_width),
                               linear(x, prefix + names_.key, model_.width, kv_width),
                               linear(x, prefix + names_.value, model_.width, kv_width)};
    Names outputs{prefix + "attended"};
    const auto cache = [&](const Name& name, const char* length) {
      const std::vector<Dimension> shape{
          {.name = "batch_size"}, {.size = model_.kv_heads}, {.name = length}, {.size = model_.head_size}};
      return TensorInfo{name, DataType::float32, shape};
    };
    for (const std::string_view part : {"key", "value"}) {
      inputs.push_back(formatted("past_key_values.{}.{}", layer, part));
      outputs.push_back(formatted("present.{}.{}", layer, part));
      graph_.inputs.push_back(cache(inputs.back(), "past_sequence_length"));
      graph_.outputs.push_back(cache(outputs.back(), "total_sequence_length"));
    }
    const std::int64_t window = model_.windows[layer];
    const Names& tables = rotary_tables(window != 0);
    inputs.insert(inputs.end(), {"seqlens_k", "total_sequence_length", tables[0], tables[1]});

    Attributes attributes{{"num_heads", model_.heads},
                          {"kv_num_heads", model_.kv_heads},
                          {"scale", static_cast<float>(model_.attention_scale)},
                          {"softcap", static_cast<float>(model_.attention_soft_cap)},
                          {"do_rotary", std::int64_t{1}},
                          {"rotary_interleaved", static_cast<std::int64_t>(model_.interleaved)}};
    if (window != 0 && window < model_.context_length) attributes["local_window_size"] = window;
    if (model_.architecture.norms_queries_and_keys) {
      constexpr std::size_t first_norm_input = 14;
      inputs.resize(first_norm_input);
      for (const Name& name : {names_.query_norm, names_.key_norm})
        inputs.push_back(gains(prefix + name, model_.head_size));
      attributes["qk_norm_epsilon"] = static_cast<float>(model_.epsilon);
    }
    graph_.nodes.push_back(node_of("GroupQueryAttention", inputs, outputs, attributes, "com.microsoft"));
    return linear(outputs[0], prefix + names_.output, query_width, model_.width);
  }

  Name feed_forward(const Name& x, const Name& prefix) {
    const std::int64_t width = model_.feed_forward_width;
    if (width == 0) fail("the model gives no width for its feed-forward networks");
    const Names parts = model_.architecture.joins_projections
                            ? joined_linears(x, prefix + names_.joined_gate_up, {width, width})
                            : Names{linear(x, prefix + names_.gate, model_.width, width),
                                    linear(x, prefix + names_.up, model_.width, width)};
    const Name gate = model_.architecture.is_gemma
                          ? add("Gelu", {parts[0]}, prefix + "gate", {{"approximate", "tanh"}})
                          : add("Mul", {parts[0], add("Sigmoid", {parts[0]}, prefix + "sigmoid")}, prefix + "gate");
    return linear(add("Mul", {gate, parts[1]}, prefix + "gated"), prefix + names_.down, width, model_.width);
  }

  /// [expert, to, from]
  Name expert_weights(const Name& prefix, const Name& name, std::int64_t from, std::int64_t to) {
    if (names_.expert.empty()) return weight(prefix + name + ".weight", {model_.experts, to, from});
    Names parts;
    for (std::int64_t expert = 0; expert < model_.experts; ++expert) {
      const Name own = formatted("{}{}{}.{}.weight", prefix, names_.expert, expert, name);
      parts.push_back(add("Unsqueeze", {weight(own, {to, from}), axes(0)}, own + "/one"));
    }
    return add("Concat", parts, prefix + names_.expert + name, {{"axis", std::int64_t{0}}});
  }

  Name mixture(const Name& x, const Name& prefix) {
    if (model_.chosen_experts < 1 || model_.chosen_experts > model_.experts)
      fail("{} of {} experts cannot be chosen", model_.chosen_experts, model_.experts);
    const auto& [gate, up, down] = names_.expert_layers;
    const Names inputs{x,
                       linear(x, prefix + names_.router, model_.width, model_.experts),
                       expert_weights(prefix, gate, model_.width, model_.expert_width),
                       "",
                       expert_weights(prefix, down, model_.expert_width, model_.width),
                       "",
                       expert_weights(prefix, up, model_.width, model_.expert_width)};
    const Attributes attributes{{"k", model_.chosen_experts},
                                {"activation_type", model_.architecture.is_gemma ? "gelu" : "silu"},
                                {"normalize_routing_weights", static_cast<std::int64_t>(model_.normalizes_routing)}};
    return add("MoE", inputs, prefix + "mixed", attributes, "com.microsoft");
  }

  Name add_layer(const Name& input, std::size_t layer) {
    const Name prefix = formatted("{}{}.", names_.layer, layer);
    const auto after = [&](const Name& y, const Name& name) {
      return model_.architecture.is_gemma ? norm(y, prefix + name) : y;
    };
    const Name attended = attention(norm(input, prefix + names_.attention_norm), prefix, layer);
    const Name x = add("Add", {input, after(attended, names_.post_attention_norm)}, prefix + "middle");
    const Name normal = norm(x, prefix + names_.feed_forward_norm);
    const bool has_experts = weights_.find(prefix + names_.router + ".weight") != nullptr;
    const Name y = has_experts ? mixture(normal, prefix) : feed_forward(normal, prefix);
    return add("Add", {x, after(y, names_.post_feed_forward_norm)}, prefix + "end");
  }

  const Description& model_;
  const TensorNames& names_;
  Weights& weights_;
  Graph graph_;
  Names tables_;
  Names local_tables_;
};

}  // namespace

Model decoder_model(const std::optional<Description>& description, Weights& weights) {
  Graph graph;
  try {
    if (description) {
      graph = DecoderGraph(*description, weights).build();
      weights.refuse_untaken();
    }
  } catch (const Error&) {
    // What is refused is the likelier cause of a tensor that does not fit.
    if (weights.refusals().empty()) throw;
  }
  if (!weights.refusals().empty()) throw Error(weights.refusals().text(), Cause::unsupported);
  check_files(graph);
  return Model::from_graph(std::move(graph));
}

}  // namespace hekla::checkpoint
