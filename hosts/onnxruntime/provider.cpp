#include "hosts/onnxruntime/provider.hpp"

#include <algorithm>

#include "hekla/error.hpp"
#include "hosts/onnxruntime/groups.hpp"
#include "hosts/onnxruntime/options.hpp"
#include "hosts/onnxruntime/translation.hpp"

namespace hekla::ort {
namespace {

/// Runs one fused node. Calls from several threads take turns in the session.
class Computation : public OrtNodeComputeInfo {
 public:
  Computation(Model model, std::shared_ptr<Allocator> allocator, std::shared_ptr<SharedDevice> device,
              const SessionOptions& options)
      : OrtNodeComputeInfo{},
        model_(std::move(model)),
        allocator_(std::move(allocator)),
        device_(std::move(device)),
        session_(model_, device_->device, options) {
    ort_version_supported = api_version;
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      *state = self;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return guarded([&] { static_cast<Computation*>(self)->run(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

 private:
  void run(const Ort::KernelContext& context) {
    ResidentTensors inputs;
    for (std::size_t index = 0; const TensorInfo& input : model_.inputs()) {
      const Ort::ConstValue x = context.GetInput(index++);
      inputs.emplace(input.name,
                     ResidentTensor{input.type, x.GetTensorTypeAndShapeInfo().GetShape(), allocator_->memory_with(x)});
    }
    try {
      session_.run_resident(inputs, [&](std::size_t output, DataType /*type*/, const std::vector<std::int64_t>& shape) {
        return allocator_->memory_of(Ort::ConstValue(context.GetOutput(output, shape)));
      });
    } catch (const Error& error) {
      if (error.cause() == Cause::device_lost) device_->lost = true;
      throw;
    }
  }

  Model model_;
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<SharedDevice> device_;
  Session session_;
};

// The runtime asks again after it has changed the graph, so nothing is remembered here.
void claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) {
  const OrtNodeFusionOptions options{.ort_version_supported = api_version, .drop_constant_initializers = true};
  for (const Group& group : groups_of(graph)) {
    const std::vector<const OrtNode*> nodes(group.begin(), group.end());
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &options));
  }
}

}  // namespace

Provider::Provider(std::shared_ptr<Allocator> allocator, SessionOptions options)
    : OrtEp{}, allocator_(std::move(allocator)), device_(allocator_->open()), options_(std::move(options)) {
  ort_version_supported = api_version;
  GetName = [](const OrtEp*) noexcept { return provider_name; };
  GetCapability = [](OrtEp*, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return guarded([&] { claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, std::size_t count,
               OrtNodeComputeInfo** results, OrtNode**) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->compile({graphs, count}, fused, results); });
  };
  OnRunStart = [](OrtEp* self, const OrtRunOptions*) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->check_patterns(); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** all, std::size_t count) noexcept {
    for (OrtNodeComputeInfo* const one : std::span(all, count)) delete static_cast<Computation*>(one);
  };
}

// Only a run shows that the runtime has compiled all that it is going to.
void Provider::check_patterns() const {
  if (options_.keep_fp32.empty() || pattern_found_) return;
  throw Error("`keep_fp32` matches the name of no node that Hekla runs: " + options_.keep_fp32[0]);
}

void Provider::compile(std::span<const OrtGraph*> graphs, const OrtNode** fused, OrtNodeComputeInfo** results) {
  std::vector<std::unique_ptr<Computation>> made(graphs.size());
  for (std::size_t index = 0; index < graphs.size(); ++index) {
    Model model = model_of(Ort::ConstGraph(graphs[index]), Ort::ConstNode(fused[index]));
    SessionOptions options = options_;
    // A session refuses a pattern that names none of its own nodes.
    if (!names_a_node(options.keep_fp32, Ort::ConstGraph(graphs[index]))) options.keep_fp32.clear();
    pattern_found_ = pattern_found_ || !options.keep_fp32.empty();
    made[index] = std::make_unique<Computation>(std::move(model), allocator_, device_, options);
  }
  std::ranges::transform(made, results, [](std::unique_ptr<Computation>& one) { return one.release(); });
}

}  // namespace hekla::ort
