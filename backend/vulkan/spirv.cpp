#include "backend/vulkan/spirv.hpp"

#include <algorithm>
#include <spirv-tools/libspirv.hpp>

#include "backend/base/fail.hpp"

namespace hekla::vulkan {
namespace {

constexpr std::size_t header_words = 5;

void replace(std::uint32_t& word, auto from, auto to) {
  if (word == word_of(from)) word = word_of(to);
}

}  // namespace

std::vector<Instruction> parse_spirv(std::span<const std::uint32_t> spirv) {
  struct Parser {
    std::span<const std::uint32_t> rest;
    std::vector<Instruction> instructions;
  } parser{.rest = spirv.subspan(std::min(header_words, spirv.size()))};
  const auto add = [](void* state, const spv_parsed_instruction_t* parsed) {
    auto& [rest, instructions] = *static_cast<Parser*>(state);
    Instruction& added = instructions.emplace_back(static_cast<spv::Op>(parsed->opcode), parsed->result_id,
                                                   parsed->type_id, rest.first(parsed->num_words));
    rest = rest.subspan(parsed->num_words);
    for (const spv_parsed_operand_t& operand : std::span(parsed->operands, parsed->num_operands)) {
      if (operand.type == SPV_OPERAND_TYPE_ID) added.ids.push_back(added.words[operand.offset]);
    }
    return SPV_SUCCESS;
  };
  const spvtools::Context context(SPV_ENV_UNIVERSAL_1_6);
  if (spvBinaryParse(context.CContext(), &parser, spirv.data(), spirv.size(), nullptr, add, nullptr) != SPV_SUCCESS) {
    fail("it is not SPIR-V");
  }
  return std::move(parser.instructions);
}

std::vector<std::uint32_t> move_push_constants(std::span<const std::uint32_t> spirv, std::uint32_t set) {
  using enum spv::Op;
  using spv::Capability;
  using spv::StorageClass;
  std::vector<std::uint32_t> moved(spirv.begin(), spirv.end());
  std::vector<std::uint32_t> decorations;
  std::ptrdiff_t among_decorations = 0;
  for (const Instruction& instruction : parse_spirv(spirv)) {
    const std::ptrdiff_t start = instruction.words.data() - spirv.data();
    const std::span words = std::span(moved).subspan(start);
    if (instruction.op == OpCapability) {
      replace(words[1], Capability::StoragePushConstant16, Capability::UniformAndStorageBuffer16BitAccess);
      replace(words[1], Capability::StoragePushConstant8, Capability::UniformAndStorageBuffer8BitAccess);
    } else if (instruction.op == OpDecorate) {
      // There is one at least: that which makes the structure a block.
      among_decorations = start;
    } else if (instruction.op == OpTypePointer) {
      replace(words[2], StorageClass::PushConstant, StorageClass::Uniform);
    } else if (instruction.op == OpVariable && words[3] == word_of(StorageClass::PushConstant)) {
      words[3] = word_of(StorageClass::Uniform);
      constexpr std::uint32_t decorate = 4U << spv::WordCountShift | word_of(OpDecorate);
      decorations.insert(decorations.end(), {decorate, instruction.result, word_of(spv::Decoration::DescriptorSet), set,
                                             decorate, instruction.result, word_of(spv::Decoration::Binding), 0});
    }
  }
  moved.insert(moved.begin() + among_decorations, decorations.begin(), decorations.end());
  return moved;
}

void keep_loops_rolled(std::span<std::uint32_t> spirv) {
  for (const Instruction& instruction : parse_spirv(spirv)) {
    if (instruction.op != spv::Op::OpLoopMerge) continue;
    spirv[instruction.words.data() - spirv.data() + 3] &= ~word_of(spv::LoopControlMask::Unroll);
  }
}

}  // namespace hekla::vulkan
