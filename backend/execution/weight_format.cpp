#include "backend/execution/weight_format.hpp"

#include "backend/base/formatted.hpp"

namespace hekla {

std::string WeightFormat::describe() const {
  std::string text =
      formatted("{} of {} in {} bytes, groups of {}", decoder->shader, block_size, block_bytes, group_size);
  const auto add = [&](std::string_view name, const std::optional<Field>& field) {
    if (field) text += formatted(", {} {} at {}", name_of(field->type), name, field->start);
  };
  add("codes", codes);
  add("scales", scales);
  add("zero points", zero_points);
  return text;
}

}  // namespace hekla
