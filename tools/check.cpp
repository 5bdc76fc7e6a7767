#include <iostream>

#include "tools/file_kinds.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void check(const std::filesystem::path& path) {
  load_runnable_model(path);
  std::cout << "Hekla has every operator and element type of this model\n";
}

}  // namespace hekla::tools
