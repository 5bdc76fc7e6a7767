#include "runtime/planner.hpp"

#include <utility>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/graph/graph.hpp"
#include "runtime/guards.hpp"

namespace hekla {
namespace {

// Past this, a plan is for exact sizes. Such a run takes far longer than its planning, and the spare memory of a range
// could be what does not fit.
constexpr std::uint64_t most_ranged_arena_bytes = std::uint64_t{1} << 30;

struct NeedsSegments : std::exception {
  explicit NeedsSegments(const Node* asking) : node(asking) {}
  const Node* node;
};

double submission_limit(const CompiledModel& model) {
  return model.options().submission_seconds.value_or(usual_submission_seconds(model.gpu()));
}

/// `held_bytes` are those of the context's activations, which the plan can take over.
Plan plan_for(CompiledModel& model, Program& program, double submission_seconds, std::uint64_t held_bytes) {
  const vulkan::Device& device = model.gpu().device;
  const MemoryLimits memory{.activation_bytes = model.options().memory_limit.value_or(MemoryLimits::none),
                            .free_bytes = device.free_bytes() + model.weights().bytes() + held_bytes,
                            .buffer_bytes = device.buffer_bytes()};
  return make_plan(program, model.registry(),
                   {.capabilities = model.gpu().capabilities,
                    .precision = model.options().precision,
                    .storage = model.options().storage,
                    .guard_bytes = model.gpu().validate ? Guards::bytes : 0,
                    .submission_seconds = submission_seconds,
                    .memory = memory});
}

}  // namespace

double usual_submission_seconds(const Gpu& gpu) {
  // A quarter of the time after which desktop drivers reset a GPU.
  constexpr double on_gpu = 0.5;
  return gpu.device.info().kind == DeviceKind::cpu ? std::numeric_limits<double>::infinity() : on_gpu;
}

/// A program on its way to a segment.
struct Planner::Draft {
  /// Declared first, and so destroyed last: the sizes in all other members may refer to it.
  std::shared_ptr<Symbols> symbols = std::make_shared<Symbols>();
  Program program;
  Lowering lowering{program};
  Values given;  ///< The graph's inputs.
  std::vector<StateUse> state;
  Plan plan;

  std::vector<Shape> pattern;
  std::map<std::size_t, Bytes> asked;
  const Node* asking_node = nullptr;
  std::optional<GrowingLoop> loop;
  /// How many segments lowering has ended.
  std::size_t cuts = 0;

  /// The elements that `x` shows, if its tensor is an input that the host has. Those then join the segment's key.
  std::optional<Tensor> read_input(const Value& x, const RunProgress& run) {
    const std::size_t index = std::ranges::find(program.inputs, x.tensor, &Value::tensor) - program.inputs.begin();
    if (index >= program.inputs.size() || program.slot(x.tensor).is_carried() || run.residents.inputs.contains(index))
      return std::nullopt;
    const Tensor& input = run.inputs[index];
    asking_node = lowering.source();
    // Equal bytes must mean equal elements.
    pin(program.inputs[index].shape);
    const Bytes& kept = asked[index] = Bytes(input.bytes().begin(), input.bytes().end());
    return read_view(Tensor::of(x.type, input.shape(), kept), x);
  }
};

std::unique_ptr<Planner::Draft> Planner::start(std::vector<Shape> pattern, bool whole) {
  const RunKind& kind = run_.kind;
  auto draft = std::make_unique<Draft>();
  std::vector<GrowthAxis> caches(run_.shapes.size());
  for (std::size_t index = 0; index < kind.links.size(); ++index) {
    const std::size_t input = kind.links[index].input;
    if (whole && growth_axes_[index] < std::ssize(run_.shapes[input])) caches[input] = growth_axes_[index];
    draft->state.push_back({.link = kind.links[index], .read_axis = caches[input]});
  }
  const std::vector<Sizes> sizes = pattern.empty()
                                       ? std::vector<Sizes>(run_.shapes.begin(), run_.shapes.end())
                                       : open_sizes(*kind.graph, run_.shapes, caches, pattern, *draft->symbols);
  if (pattern.empty()) pattern = run_.shapes;
  draft->pattern = std::move(pattern);

  Program& program = draft->program;
  program.symbols = draft->symbols.get();
  program.fp32_nodes = model_.fp32_nodes(*kind.graph);
  if (run_.observing) program.observed.emplace();
  for (std::size_t input = 0; input < sizes.size(); ++input) {
    const bool bound = std::ranges::count(kind.links, input, &Link::input) > 0;
    draft->given.push_back(bound ? add_state(program, kind.types[input], sizes[input], caches[input])
                                 : program.add_input(kind.types[input], sizes[input]));
  }
  Lowering& lowering = draft->lowering;
  lowering.random_state = program.add_input(run_.inputs[sizes.size()].type(), run_.inputs[sizes.size()].shape());
  lowering.checkpoint = run_.checkpoint;
  lowering.ask = [this, own = draft.get()](const Value& x) {
    if (std::optional<Tensor> known = own->read_input(x, run_)) return *std::move(known);
    throw NeedsSegments(own->lowering.source());
  };
  lowering.run_loop = [&lowering](const LoopCall& /*call*/) -> Values { throw NeedsSegments(lowering.source()); };
  return draft;
}

void Planner::lower_graph(Draft& draft) {
  const Graph& graph = *run_.kind.graph;
  draft.program.outputs = lower(graph, draft.given, model_.registry(), draft.lowering, wirings_, run_.kind.wanted);
  for (const auto& [input, output] : run_.kind.links) {
    if (const DataType type = draft.program.outputs[output].type; type != run_.kind.types[input]) {
      fail("output \"{}\" is {}, and the input that it is bound to is {}", graph.outputs[output].name, name_of(type),
           name_of(run_.kind.types[input]));
    }
  }
}

bool Planner::find_growth_axes(const Draft& draft) {
  bool misread = false;
  for (std::size_t index = 0; const auto& [input, output] : run_.kind.links) {
    GrowthAxis& axis = growth_axes_[index++];
    if (axis) continue;
    axis = growth_axis(run_.shapes[input], present(draft.program.outputs[output].shape));
    misread = misread || (axis && element_count(run_.shapes[input]) > 0);
  }
  return misread;
}

std::unique_ptr<Planner::Draft> Planner::plan_whole(const std::vector<Shape>& pattern, bool ranged) {
  std::unique_ptr<Draft> draft;
  do {
    draft = start(ranged ? pattern : std::vector<Shape>(), true);
    lower_graph(*draft);
  } while (find_growth_axes(*draft));
  for (std::size_t index = 0; StateUse& use : draft->state) {
    // An empty cache has any layout.
    const Shape& shape = run_.shapes[use.link.input];
    if (element_count(shape) == 0 && growth_axes_[index] < std::ssize(shape)) use.read_axis = growth_axes_[index];
    ++index;
  }
  route_state(draft->program, draft->given, draft->state);
  draft->plan = plan_for(model_, draft->program, submission_limit(model_), run_.held_bytes);
  return draft;
}

void Planner::finish_run(const Take& take) {
  if (!run_.steps.empty()) {
    take_in_segments(take);
    return;
  }
  const std::vector<Shape> pattern = model_.note_shapes(*run_.kind.graph, run_.shapes);
  std::unique_ptr<Draft> draft;
  try {
    try {
      draft = plan_whole(pattern, !run_.observing);
      if (draft->pattern != run_.shapes && draft->plan.arena_bytes() > most_ranged_arena_bytes) draft = nullptr;
    } catch (const Error& error) {
      // The end of a range may be past a limit that this run is within.
      if (error.cause() == Cause::cancelled || (pattern == run_.shapes && run_.kind.links.empty())) throw;
    }
    if (!draft) draft = plan_whole(pattern, false);
  } catch (const NeedsSegments&) {
    take_in_segments(take);
    return;
  }
  compile_and_take(*draft, draft->program, std::move(draft->plan), {.state = draft->state}, take);
}

// Lowering is deterministic, so the same answers bring the same questions and the same tensor ids.
void Planner::take_in_segments(const Take& take) {
  const std::unique_ptr<Draft> draft = start({}, false);
  draft->program.symbols = nullptr;
  draft->lowering.ask = [&](const Value& x) {
    if (std::optional<Tensor> known = draft->read_input(x, run_)) return *std::move(known);
    return take_question(*draft, {x}, std::nullopt, take).results[0];
  };
  draft->lowering.run_loop = [&](const LoopCall& call) { return hand_over(*draft, call, take); };
  lower_graph(*draft);
  route_state(draft->program, draft->given, draft->state);
  Plan plan = plan_for(model_, draft->program, submission_limit(model_), run_.held_bytes);
  compile_and_take(*draft, draft->program, std::move(plan), {.state = draft->state}, take);
}

Values Planner::hand_over(Draft& draft, const LoopCall& call, const Take& take) {
  Values questions = call.state;
  Tensors weights;
  std::vector<std::string> given;
  for (const auto& [name, x] : call.around) {
    if (draft.program.slot(x.tensor).in_model && draft.program.is_whole(x)) {
      weights[name] = draft.lowering.value_of(x);
    } else {
      given.push_back(name);
      questions.push_back(x);
    }
  }
  const GrowingLoop loop{.body = &model_.loop_graph(call.body, weights, given),
                         .states = call.state.size(),
                         .first = call.first,
                         .limit = call.limit,
                         .condition_shape = call.condition_shape,
                         .conditional = call.conditional,
                         .collected = call.collected};
  Values results;
  for (const Tensor& result : take_question(draft, questions, loop, take).results) {
    results.push_back(draft.program.add_input(result.type(), result.shape()));
  }
  return results;
}

const Step& Planner::take_question(Draft& draft, const Values& questions, std::optional<GrowingLoop> loop,
                                   const Take& take) {
  Program so_far = cut(draft.lowering, questions);
  draft.asking_node = draft.lowering.source();
  if (draft.cuts == run_.steps.size()) {
    draft.loop = std::move(loop);
    Boundary boundary{.last = false, .state = draft.state};
    for (const Value& x : std::span(so_far.outputs).subspan(questions.size())) boundary.handed_on.push_back(x.tensor);
    Plan plan = plan_for(model_, so_far, submission_limit(model_), run_.held_bytes);
    compile_and_take(draft, so_far, std::move(plan), std::move(boundary), take);
  }
  return run_.steps[draft.cuts++];
}

void Planner::compile_and_take(Draft& draft, Program& program, Plan plan, Boundary boundary, const Take& take) {
  const Progress progress = [&](std::string_view task, std::size_t done, std::size_t total) {
    if (model_.options().progress) model_.options().progress(task, done, total);
    run_.checkpoint();
  };
  boundary.submission_seconds = submission_limit(model_);
  Segment segment{
      .kind = run_.kind, .shapes = draft.pattern, .asked = draft.asked, .loop = std::exchange(draft.loop, {})};
  if (!run_.steps.empty()) {
    segment.previous = run_.steps.back().segment->number;
    segment.previous_answer = run_.steps.back().answer;
  }
  segment.executable = std::make_unique<const Executable>(std::move(plan), program, draft.symbols, std::move(boundary),
                                                          model_.gpu(), model_.weights(), progress, phases_);
  segment.pinning_node = draft.symbols->pinning_node() == nullptr ? draft.asking_node : draft.symbols->pinning_node();
  // A plan has read all that it needs of the model, so its runs do not depend on the files.
  model_.check_files();

  SizeValues sizes = draft.symbols->evaluate(open_numbers(draft.pattern, run_.shapes).value()).value();
  auto kept = model_.add(std::move(segment));
  draft.symbols = std::make_shared<Symbols>();
  std::optional<Program> spent(std::move(program));
  // Freeing these takes a tenth as long as planning, so it waits until the device is busy.
  take({.segment = kept.first, .sizes = std::move(sizes)}, [&] {
    kept.second = nullptr;
    spent.reset();
  });
}

std::vector<std::string> Planner::describe_range() {
  try {
    const std::unique_ptr<Draft> draft = plan_whole(declared_open(*run_.kind.graph, run_.shapes), true);
    draft->symbols->freeze();
    std::vector<std::string> lines = draft->symbols->describe();
    for (const auto& [input, bytes] : draft->asked) {
      lines.push_back(formatted("the present values of {}, pinned by {}", run_.kind.graph->inputs[input].name,
                                describe(*draft->asking_node)));
    }
    if (draft->plan.arena_bytes() <= most_ranged_arena_bytes) return lines;
    return {"only these sizes, since a range would take too much memory"};
  } catch (const NeedsSegments& cut) {
    return {formatted("only these sizes, pinned by {}, which depends on computed data", describe(*cut.node))};
  } catch (const Error& error) {
    return {formatted("only these sizes, since at the end of a range {}", error.what())};
  }
}

std::unique_ptr<const Executable> plan_on_device(CompiledModel& model, Program& program) {
  Phases phases;
  const Boundary boundary{.on_device = true};
  Plan plan = plan_for(model, program, boundary.submission_seconds, 0);
  return std::make_unique<const Executable>(std::move(plan), program, std::make_shared<Symbols>(), boundary,
                                            model.gpu(), model.weights(), model.options().progress, phases);
}

}  // namespace hekla
