#include <algorithm>
#include <limits>

#include "backend/base/formatted.hpp"
#include "backend/execution/foreign_shader.hpp"
#include "backend/vulkan/compiler.hpp"
#include "ops/builtin.hpp"
#include "ops/raster/raster.hpp"

namespace hekla {
namespace {

/// A user's shader with what reflection says of it.
struct UserKernel {
  std::string name;
  vulkan::Shader shader;
  vulkan::Interface interface;
};

vulkan::Interface reflect_user(const vulkan::Shader& shader) {
  constexpr auto target = vulkan::Target::vulkan13;
  const std::vector<std::uint32_t> spirv = compile_shader(shader.source(), target, shader.name);
  validate_shader(spirv, target, vulkan::Packing::scalar);
  vulkan::Interface interface = vulkan::reflect(spirv, shader.entry, shader.constants);
  if (!interface.computes || std::ranges::count(interface.workgroup, 0) > 0)
    fail("it is not a compute shader with a workgroup");
  for (const vulkan::Port& port : interface.ports) {
    if (port.kind != vulkan::Resource::storage_buffer) fail("binding {} is not a storage buffer", port.place.name());
  }
  return interface;
}

std::vector<std::uint32_t> parameter_words(const vulkan::Interface& interface, const Launch& launch) {
  std::vector<std::uint32_t> words(divide_up(interface.parameter_bytes, sizeof(std::uint32_t)));
  for (const auto& [name, value] : launch.parameters) {
    if (!interface.parameters.contains(name)) fail("the shader has no push constant \"{}\"", name);
  }
  for (const auto& [name, parameter] : interface.parameters) {
    if (!launch.parameters.contains(name)) fail("the shape rule does not give the push constant \"{}\"", name);
    const double number = launch.parameters.at(name);
    const auto bytes = std::as_writable_bytes(std::span(words)).subspan(parameter.offset);
    const vulkan::Scalar& scalar = parameter.type;
    in_context(formatted("push constant \"{}\"", name), [&] { scalar.store(number, bytes); });
  }
  return words;
}

class UserPrimitive final : public Primitive {
 public:
  UserPrimitive(std::shared_ptr<const UserKernel> kernel, Launch launch)
      : kernel_(std::move(kernel)),
        launch_(std::move(launch)),
        parameters_(parameter_words(kernel_->interface, launch_)) {}

  [[nodiscard]] std::string describe() const override { return kernel_->name; }

  [[nodiscard]] Doubles doubles() const override { return Doubles::moved; }
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& /*operation*/,
                                             std::span<const Tensor> /*inputs*/) const override {
    fail("a user's operator has no CPU reference");
  }

  // Operands that lie otherwise than the shader takes them, and results with an epilogue, go through copies.
  void encode(Encoder& encoder, const Operation& operation) const override {
    Dispatch dispatch{.shader = kernel_->shader, .parameters = parameters_, .workgroups = workgroups()};
    dispatch.shader.push_constant_bytes = encoder.capabilities().push_constant_bytes;
    for (const vulkan::Port& port : kernel_->interface.ports) dispatch.places.push_back(port.place);
    const auto bind = [&](const Value& x, bool written) {
      const std::uint64_t bytes = encoder.tensor(x).bytes();
      if (bytes > page_bytes(encoder.capabilities())) fail("a tensor of {} bytes is larger than one binding", bytes);
      dispatch.bindings.push_back({.tensor = x.tensor, .read = !written, .written = written});
      dispatch.traffic += static_cast<double>(bytes);
    };
    for (const Value& x : operation.inputs) bind(plain_copy(encoder, x), false);
    Values results;
    for (const TensorForm& form : launch_.outputs) {
      const Value& y = operation.outputs[results.size()];
      const bool direct = encoder.is_plain(y) && (!results.empty() || operation.epilogue.terms.empty());
      results.push_back(direct ? y
                               : encoder.scratch({.storage = form.type, .count = y.count()}, form.type, form.shape));
      bind(results.back(), true);
    }
    encoder.add(std::move(dispatch));
    for (std::size_t index = 0; index < results.size(); ++index) {
      const Value& y = operation.outputs[index];
      if (results[index].tensor != y.tensor)
        encode_copy(encoder, results[index], index == 0 ? operation : Operation{.outputs = {y}});
    }
  }

 private:
  [[nodiscard]] std::array<std::uint32_t, 3> workgroups() const {
    std::array<std::uint32_t, 3> groups{};
    for (std::size_t axis = 0; axis < groups.size(); ++axis) {
      const std::uint64_t count = divide_up(launch_.threads.at(axis), kernel_->interface.workgroup.at(axis));
      groups.at(axis) = std::min<std::uint64_t>(count, std::numeric_limits<std::uint32_t>::max());
    }
    return groups;
  }

  std::shared_ptr<const UserKernel> kernel_;
  Launch launch_;
  std::vector<std::uint32_t> parameters_;
};

OperatorCall seen_by_user(const Call& call) {
  OperatorCall seen;
  for (const Value& x : call.inputs()) seen.inputs.push_back({x.type, x.shape});
  for (const auto& [name, attribute] : call.node().attributes) {
    if (const auto* const integer = std::get_if<std::int64_t>(&attribute))
      seen.attributes[name] = {static_cast<double>(*integer)};
    if (const auto* const real = std::get_if<float>(&attribute)) seen.attributes[name] = {*real};
    if (const auto* const list = std::get_if<std::vector<std::int64_t>>(&attribute))
      seen.attributes[name].assign(list->begin(), list->end());
    if (const auto* const list = std::get_if<std::vector<float>>(&attribute))
      seen.attributes[name].assign(list->begin(), list->end());
  }
  return seen;
}

void check_ports(std::span<const vulkan::Port> ports, std::size_t inputs, std::size_t outputs) {
  if (ports.size() != inputs + outputs || outputs == 0) {
    fail("the shader has {} buffers, for {} inputs and {} outputs", ports.size(), inputs, outputs);
  }
  for (std::size_t index = 0; index < ports.size(); ++index) {
    // A shader that could write an input would change a tensor that others read, or a weight.
    if (ports[index].writable == (index < inputs)) {
      fail("binding {} is an {}", ports[index].place.name(),
           index < inputs ? "input, and must be readonly" : "output, and cannot be readonly");
    }
  }
}

}  // namespace

void add_user_operator(Registry& registry, const Operator& user) {
  UserKernel made{.name = user.domain.empty() ? user.name : user.domain + "." + user.name,
                  .shader = foreign_shader(user.shader)};
  if (!user.rule) fail("the operator {} has no shape rule", made.name);
  made.interface = in_context(made.shader.name, [&] { return reflect_user(made.shader); });
  const auto lower = [kernel = std::make_shared<const UserKernel>(std::move(made)), rule = user.rule](
                         Lowering& lowering, const Call& call) {
    Program& program = lowering.program;
    const Launch launch = rule(seen_by_user(call));
    Operation operation{.primitive = std::make_shared<UserPrimitive>(kernel, launch), .inputs = call.inputs()};
    check_ports(kernel->interface.ports, operation.inputs.size(), launch.outputs.size());
    for (const TensorForm& form : launch.outputs) {
      const Value& y = operation.outputs.emplace_back(program.add_tensor(form.type, form.shape));
      // Only the device can work it out, even from constants.
      program.slot(y.tensor).constant = y.count() == 0;
      program.slot(y.tensor).fold_if(true);
    }
    program.add(operation);
    return operation.outputs;
  };
  registry.add(user.domain, user.name,
               {.first_version = 0, .last_version = std::numeric_limits<std::int64_t>::max(), .rule = lower});
}

}  // namespace hekla
