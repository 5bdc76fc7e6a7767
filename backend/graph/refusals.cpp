#include "backend/graph/refusals.hpp"

#include <algorithm>
#include <span>

#include "backend/base/formatted.hpp"

namespace hekla {
namespace {

constexpr std::size_t most_reasons = 100;
constexpr std::size_t most_parts = 20;

}  // namespace

std::string Refusals::text() const {
  std::string text = "the model cannot run:";
  std::size_t reasons = 0;
  for (const auto& [reason, parts] : parts_) {
    if (++reasons > most_reasons) return text + formatted("\n  and {} more reasons", parts_.size() - most_reasons);
    text += formatted("\n  {}:", reason);
    for (const std::string& part : std::span(parts).first(std::min(parts.size(), most_parts))) {
      text.append("\n    ").append(part);
    }
    if (parts.size() > most_parts) text += formatted("\n    and {} more", parts.size() - most_parts);
  }
  return text;
}

}  // namespace hekla
