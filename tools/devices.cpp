#include <iostream>

#include "backend/base/formatted.hpp"
#include "tools/phrases.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void devices() {
  std::size_t index = 0;
  for (const DeviceInfo& device : list_devices()) {
    std::cout << formatted("{:<9}  {}: {}, {}, driver {}{}\n", index++, device.name, kind_phrase(device.kind),
                           bytes_phrase(device.memory_bytes), device.driver,
                           device.cooperative_matrices ? ", cooperative matrices" : "");
  }
  std::cout << "reference  plain code on the CPU without Vulkan, for checking results\n";
}

}  // namespace hekla::tools
