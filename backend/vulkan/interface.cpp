#include "backend/vulkan/interface.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <optional>
#include <set>
#include <spirv-tools/optimizer.hpp>
#include <unordered_map>

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"
#include "backend/vulkan/spirv.hpp"

namespace hekla::vulkan {
namespace {

using enum spv::Op;
using spv::Decoration;
using spv::StorageClass;

/// In place of a member's index, for what is said of an object as a whole.
constexpr std::uint32_t itself = ~0U;

std::string format_name(spv::ImageFormat format) {
  if (format == spv::ImageFormat::Unknown) return "";
  std::string name;
  for (const unsigned char letter : std::string_view(spv::ImageFormatToString(format))) {
    if (letter == 'S') name += '_';
    name += static_cast<char>(std::tolower(letter));
  }
  return name;
}

class Reflection {
 public:
  explicit Reflection(std::span<const std::uint32_t> spirv) : instructions_(parse_spirv(spirv)) {
    std::uint32_t function = 0;
    for (const Instruction& instruction : instructions_) {
      const std::span words = instruction.words;
      if (instruction.result != 0) definitions_[instruction.result] = &instruction;
      if (instruction.op == OpFunction) function = instruction.result;
      if (function != 0) mentions_[function].insert(instruction.ids.begin(), instruction.ids.end());
      if (instruction.op == OpDecorate) decorations_[{words[1], itself, words[2]}] = words.back();
      if (instruction.op == OpMemberDecorate) decorations_[{words[1], words[2], words[3]}] = words.back();
      if (instruction.op == OpMemberName) member_names_[{words[1], words[2]}] = instruction.text(3);
    }
  }

  Interface of(const std::string& entry) && {
    const std::span point = find_entry(entry).words;
    const std::uint32_t function = point[2];
    interface_.computes = point[1] == word_of(spv::ExecutionModel::GLCompute);
    reach(function);
    // A variable that no entry point uses still has its binding. One that another uses may have a binding of ours.
    const bool alone = std::ranges::count(instructions_, OpEntryPoint, &Instruction::op) == 1;
    for (const Instruction& instruction : instructions_) {
      const std::uint32_t id = instruction.result;
      if (instruction.op == OpCapability) interface_.capabilities.push_back(instruction.words[1]);
      if (instruction.op == OpVariable && (alone || reached_.contains(id))) add_variable(instruction);
      if (id != 0 && instruction.op >= OpConstantTrue && instruction.op <= OpSpecConstantOp) add_constant(instruction);
      if ((instruction.op == OpExecutionMode || instruction.op == OpExecutionModeId) &&
          instruction.words[1] == function) {
        add_mode(instruction);
      }
    }
    std::ranges::sort(interface_.ports, {}, &Port::place);
    return std::move(interface_);
  }

 private:
  [[nodiscard]] const Instruction& at(std::uint32_t id) const { return *definitions_.at(id); }

  [[nodiscard]] std::optional<std::uint32_t> decoration(std::uint32_t id, Decoration kind,
                                                        std::uint32_t member = itself) const {
    const auto found = decorations_.find({id, member, word_of(kind)});
    return found == decorations_.end() ? std::nullopt : std::optional(found->second);
  }

  /// One that is worked out from specialization constants counts as 1.
  [[nodiscard]] std::uint32_t constant(std::uint32_t id) const {
    return at(id).op == OpConstant || at(id).op == OpSpecConstant ? at(id).words[3] : 1;
  }

  [[nodiscard]] const Instruction& find_entry(const std::string& name) const {
    std::string names;
    for (const Instruction& instruction : instructions_) {
      if (instruction.op != OpEntryPoint) continue;
      if (instruction.text(3) == name) return instruction;
      names += formatted(" \"{}\"", instruction.text(3));
    }
    fail("it has no entry point \"{}\", only{}", name, names);
  }

  void reach(std::uint32_t id) {
    if (!reached_.insert(id).second || !mentions_.contains(id)) return;
    for (const std::uint32_t other : mentions_.at(id)) reach(other);
  }

  static Scalar scalar_of(const Instruction& type) {
    if (type.op == OpTypeBool) return {.number = Number::unsigned_integer};
    if (type.op == OpTypeFloat) return {.bytes = type.words[2] / 8};
    return {.number = type.words[3] == 0 ? Number::unsigned_integer : Number::signed_integer,
            .bytes = type.words[2] / 8};
  }

  /// Up to the end of the last number, so without padding after it.
  [[nodiscard]] std::uint64_t bytes_of(std::uint32_t id) const {
    const std::span words = at(id).words;
    switch (at(id).op) {
      case OpTypeBool:
      case OpTypeInt:
      case OpTypeFloat: return scalar_of(at(id)).bytes;
      case OpTypeVector:
      case OpTypeMatrix: return words[3] * bytes_of(words[2]);
      case OpTypeArray: {
        const std::uint64_t element = bytes_of(words[2]);
        const std::uint64_t stride = decoration(id, Decoration::ArrayStride).value_or(element);
        return (std::max(constant(words[3]), 1U) - 1) * stride + element;
      }
      case OpTypeRuntimeArray: return bytes_of(words[2]);
      case OpTypeStruct: return structure_bytes(id);
      default: return sizeof(std::uint64_t);
    }
  }

  [[nodiscard]] std::uint64_t structure_bytes(std::uint32_t id) const {
    std::uint64_t end = 0;
    for (std::uint32_t member = 0; member < at(id).ids.size(); ++member) {
      const Instruction& type = at(at(id).ids[member]);
      if (type.op == OpTypeRuntimeArray && member > 0) break;
      std::uint64_t bytes = bytes_of(type.result);
      if (const auto stride = decoration(id, Decoration::MatrixStride, member); stride && type.op == OpTypeMatrix) {
        const Instruction& column = at(type.words[2]);
        const std::uint64_t lines = decoration(id, Decoration::RowMajor, member) ? column.words[3] : type.words[3];
        bytes = (lines - 1) * *stride + bytes / lines;
      }
      end = std::max(end, decoration(id, Decoration::Offset, member).value_or(end) + bytes);
    }
    return end;
  }

  void add_mode(const Instruction& mode) {
    const bool by_id = mode.words[2] == word_of(spv::ExecutionMode::LocalSizeId);
    if (!by_id && mode.words[2] != word_of(spv::ExecutionMode::LocalSize)) return;
    std::ranges::transform(mode.words.last(3), interface_.workgroup.begin(),
                           [&](std::uint32_t word) { return by_id ? constant(word) : word; });
  }

  void add_constant(const Instruction& value) {
    if (const auto number = decoration(value.result, Decoration::SpecId)) {
      interface_.constants[*number] = scalar_of(at(value.type));
    }
    if (decoration(value.result, Decoration::BuiltIn) == word_of(spv::BuiltIn::WorkgroupSize)) {
      std::ranges::transform(value.ids, interface_.workgroup.begin(), [&](std::uint32_t id) { return constant(id); });
    }
  }

  void add_parameters(const Instruction& block) {
    interface_.parameter_bytes = bytes_of(block.result);
    for (std::uint32_t member = 0; member < block.ids.size(); ++member) {
      const std::string& name = member_names_[{block.result, member}];
      const std::uint32_t offset = decoration(block.result, Decoration::Offset, member).value_or(0);
      const Instruction& type = at(block.ids[member]);
      if (type.op == OpTypeInt || type.op == OpTypeFloat) interface_.parameters[name] = {offset, scalar_of(type)};
      for (std::uint32_t lane = 0; type.op == OpTypeVector && lane < type.words[3]; ++lane) {
        const Scalar scalar = scalar_of(at(type.words[2]));
        interface_.parameters[name + "." + "xyzw"[lane % 4]] = {offset + lane * scalar.bytes, scalar};
      }
    }
  }

  void describe_buffer(Port& port, const Instruction& block, bool storage) const {
    const bool writable_kind = storage || decoration(block.result, Decoration::BufferBlock);
    port.kind = writable_kind ? Resource::storage_buffer : Resource::uniform_buffer;
    port.least_bytes = bytes_of(block.result);
    for (std::uint32_t member = 0; writable_kind && member < block.ids.size(); ++member) {
      port.writable = port.writable || !decoration(block.result, Decoration::NonWritable, member);
    }
  }

  void describe_image(Port& port, const Instruction& type) const {
    const std::span words = (type.op == OpTypeImage ? type : at(type.words[2])).words;
    if (words[3] != word_of(spv::Dim::Dim2D) || words[5] != 0 || words[6] != 0) {
      fail("binding {} is not a plain image of two dimensions", port.place.name());
    }
    port.writable = words[7] == 2;
    port.kind = type.op == OpTypeSampledImage ? Resource::sampled_image : Resource::texture;
    if (port.writable) port.kind = Resource::storage_image;
    port.number = scalar_of(at(words[2])).number;
    port.format = format_name(static_cast<spv::ImageFormat>(words[8]));
  }

  void add_variable(const Instruction& variable) {
    const auto storage = static_cast<StorageClass>(variable.words[3]);
    if (at(variable.type).op != OpTypePointer) fail("it has untyped pointers, which are not supported");
    const Instruction& type = at(at(variable.type).words[3]);
    const bool used = reached_.contains(variable.result);
    if (storage == StorageClass::Workgroup && used) interface_.shared_bytes += bytes_of(type.result);
    if (storage == StorageClass::PushConstant) add_parameters(type);
    const auto binding = decoration(variable.result, Decoration::Binding);
    if (!binding) return;

    Port port{.place = {decoration(variable.result, Decoration::DescriptorSet).value_or(0), *binding}, .used = used};
    switch (type.op) {
      case OpTypeStruct: describe_buffer(port, type, storage == StorageClass::StorageBuffer); break;
      case OpTypeImage:
      case OpTypeSampledImage: describe_image(port, type); break;
      case OpTypeSampler: port.kind = Resource::sampler; break;
      default: fail("binding {} is not a single buffer, image or sampler", port.place.name());
    }
    port.writable = port.writable && !decoration(variable.result, Decoration::NonWritable);
    add_port(port);
  }

  /// Several variables may be views of one resource.
  void add_port(const Port& port) {
    const auto known = std::ranges::find(interface_.ports, port.place, &Port::place);
    if (known == interface_.ports.end()) {
      interface_.ports.push_back(port);
      return;
    }
    if (known->kind != port.kind) fail("binding {} is declared as two kinds of resource", port.place.name());
    known->used = known->used || port.used;
    known->writable = known->writable || port.writable;
    known->least_bytes = std::max(known->least_bytes, port.least_bytes);
  }

  std::vector<Instruction> instructions_;
  std::unordered_map<std::uint32_t, const Instruction*> definitions_;
  /// For each function, the results that it refers to.
  std::unordered_map<std::uint32_t, std::set<std::uint32_t>> mentions_;
  /// By target, member and kind.
  std::map<std::array<std::uint32_t, 3>, std::uint32_t> decorations_;
  std::map<std::array<std::uint32_t, 2>, std::string> member_names_;
  std::set<std::uint32_t> reached_;
  Interface interface_;
};

}  // namespace

void Scalar::store(double value, std::span<std::byte> place) const {
  const auto put = [&](auto bits) { std::memcpy(place.data(), &bits, std::min<std::size_t>(bytes, sizeof bits)); };
  if (number == Number::real) {
    const auto single = static_cast<float>(value);
    bytes == 8 ? put(value) : bytes == 4 ? put(single) : put(Eigen::half(single).x);
    return;
  }
  const bool with_sign = number == Number::signed_integer;
  const double end = std::ldexp(1, static_cast<int>(8 * bytes) - (with_sign ? 1 : 0));
  if (value != std::floor(value) || value >= end || value < (with_sign ? -end : 0)) {
    fail("{} is not {} integer of {} bits", value, with_sign ? "a signed" : "an unsigned", 8 * bytes);
  }
  with_sign ? put(static_cast<std::int64_t>(value)) : put(static_cast<std::uint64_t>(value));
}

Interface reflect(std::span<const std::uint32_t> spirv, const std::string& entry) {
  return Reflection(spirv).of(entry);
}

Interface reflect(std::span<const std::uint32_t> spirv, const std::string& entry, const Constants& constants) {
  const std::map<std::uint32_t, Scalar> types = reflect(spirv, entry).constants;
  std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> patterns;
  for (const auto& [id, value] : constants) {
    if (!types.contains(id)) fail("it has no specialization constant {}", id);
    const Scalar& scalar = types.at(id);
    std::vector<std::uint32_t>& words = patterns[id];
    words.resize(scalar.bytes == 8 ? 2 : 1);
    in_context(formatted("specialization constant {}", id),
               [&, number = value] { scalar.store(number, std::as_writable_bytes(std::span(words))); });
  }
  spvtools::Optimizer optimizer(SPV_ENV_UNIVERSAL_1_6);
  optimizer.RegisterPass(spvtools::CreateSetSpecConstantDefaultValuePass(patterns))
      .RegisterPass(spvtools::CreateFreezeSpecConstantValuePass())
      .RegisterPass(spvtools::CreateFoldSpecConstantOpAndCompositePass());
  spvtools::OptimizerOptions options;
  options.set_run_validator(false);
  std::vector<std::uint32_t> frozen;
  if (!optimizer.Run(spirv.data(), spirv.size(), &frozen, options)) fail("its specialization constants cannot be set");
  Interface interface = reflect(frozen, entry);
  interface.constants = types;
  return interface;
}

}  // namespace hekla::vulkan
