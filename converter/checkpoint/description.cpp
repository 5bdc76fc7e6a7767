#include "converter/checkpoint/description.hpp"

#include "backend/base/fail.hpp"
#include "backend/base/formatted.hpp"

namespace hekla::checkpoint {

const Architecture* find_architecture(std::string_view Architecture::* naming, std::string_view name,
                                      Weights& weights) {
  std::string known;
  for (const Architecture& architecture : architectures) {
    if (architecture.*naming == name) return &architecture;
    known.append(known.empty() ? "" : ", ").append(architecture.*naming);
  }
  weights.refusals().add(formatted("Hekla has the architectures {}", known),
                         formatted("the architecture \"{}\"", name));
  return nullptr;
}

std::vector<std::int64_t> layer_windows(std::int64_t layers, std::int64_t window, std::int64_t period) {
  constexpr std::int64_t most_layers = 4096;
  if (layers > most_layers) fail("the model has {} layers, and the limit is {}", layers, most_layers);
  std::vector<std::int64_t> windows;
  for (std::int64_t layer = 1; layer <= layers; ++layer)
    windows.push_back(period > 0 && layer % period == 0 ? 0 : window);
  return windows;
}

}  // namespace hekla::checkpoint
