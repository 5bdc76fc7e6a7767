#include "runtime/compiled_model.hpp"

#include <cstdio>

#include "runtime/node_patterns.hpp"

namespace hekla {
namespace {

bool continues(const Segment& segment, const RunProgress& run) {
  const auto is_as_asked = [&](const auto& asked) {
    return std::ranges::equal(asked.second, run.inputs[asked.first].bytes());
  };
  const bool follows = run.steps.empty() ? segment.previous == 0
                                         : segment.previous == run.steps.back().segment->number &&
                                               segment.previous_answer == run.steps.back().answer;
  return follows && segment.kind == run.kind && std::ranges::all_of(segment.asked, is_as_asked);
}

}  // namespace

CompiledModel::CompiledModel(const Graph& graph, const Registry& registry, Gpu gpu, SessionOptions options)
    : graph_(graph), registry_(registry), gpu_(std::move(gpu)), options_(std::move(options)), weights_(gpu_.device) {
  fp32_nodes(graph);
}

std::size_t CompiledModel::plans_made() const {
  const std::scoped_lock lock(mutex_);
  return plans_made_;
}

std::optional<Step> CompiledModel::find(const RunProgress& run) {
  const std::scoped_lock lock(mutex_);
  for (auto& [segment, last_use] : segments_) {
    if (!continues(*segment, run)) continue;
    const auto numbers = open_numbers(segment->shapes, run.shapes);
    std::optional<SizeValues> sizes = numbers ? segment->executable->symbols().evaluate(*numbers) : std::nullopt;
    if (!sizes) continue;
    last_use = ++uses_;
    return Step{.segment = segment, .sizes = *std::move(sizes)};
  }
  return std::nullopt;
}

std::pair<std::shared_ptr<const Segment>, std::shared_ptr<const Segment>> CompiledModel::add(Segment segment) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Segment> dropped;
  if (segments_.size() == most_plans) {
    const auto idlest = std::ranges::min_element(segments_, {}, &Kept::last_use);
    dropped = std::move(idlest->segment);
    segments_.erase(idlest);
  }
  segment.number = ++plans_made_;
  segments_.push_back({std::make_shared<const Segment>(std::move(segment)), ++uses_});
  return {segments_.back().segment, std::move(dropped)};
}

std::vector<Shape> CompiledModel::note_shapes(const Graph& graph, std::span<const Shape> shapes) {
  const std::scoped_lock lock(mutex_);
  return histories_[&graph].note(shapes);
}

std::set<const Node*> CompiledModel::fp32_nodes(const Graph& graph) {
  const std::scoped_lock lock(mutex_);
  if (!fp32_nodes_.contains(&graph)) fp32_nodes_.emplace(&graph, matching_nodes(graph, options_.keep_fp32));
  return fp32_nodes_.at(&graph);
}

const Graph& CompiledModel::loop_graph(const Graph& body, const Tensors& weights,
                                       const std::vector<std::string>& given) {
  LoopKey key(&body, given, {});
  for (const auto& [name, tensor] : weights) std::get<2>(key).emplace_back(tensor.bytes().data(), tensor.shape());
  const std::scoped_lock lock(mutex_);
  const auto [place, fresh] = loop_graphs_.try_emplace(std::move(key), body);
  Graph& graph = place->second;
  if (!fresh) return graph;

  graph.initializers.insert(weights.begin(), weights.end());
  for (const std::string& name : given) {
    graph.inputs.push_back({.name = name});
    graph.outputs.push_back({.name = name});
  }
  // The nodes are copies, and those of their subgraphs are not.
  std::set<const Node*> named;
  for (const auto& [outer, nodes] : fp32_nodes_) named.insert(nodes.begin(), nodes.end());
  for (std::size_t index = 0; index < body.nodes.size(); ++index) {
    if (named.contains(&body.nodes[index])) named.insert(&graph.nodes[index]);
  }
  fp32_nodes_.emplace(&graph, std::move(named));
  return graph;
}

void CompiledModel::warn_once(const std::string& message) {
  std::call_once(warned_, [&] {
    if (options_.warning) {
      options_.warning(message);
    } else {
      std::fputs(("hekla: warning: " + message + "\n").c_str(), stderr);
    }
  });
}

}  // namespace hekla
