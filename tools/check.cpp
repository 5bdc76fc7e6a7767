#include <iostream>

#include "ops/builtin.hpp"
#include "tools/file_kinds.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void check(const std::filesystem::path& path) {
  const Model model = load_model(path);
  builtin_registry().check(*ModelAccess::graph(model));
  std::cout << "Hekla has every operator of this model\n";
}

}  // namespace hekla::tools
