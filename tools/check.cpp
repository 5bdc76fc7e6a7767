#include <iostream>

#include "tools/file_kinds.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void check(const SessionArguments& arguments) {
  load_runnable_model(arguments.model, arguments.operators);
  std::cout << "Hekla has every operator and element type of this model\n";
}

}  // namespace hekla::tools
