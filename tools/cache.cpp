#include <iostream>

#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/vulkan/disk_cache.hpp"
#include "tools/phrases.hpp"
#include "tools/subcommands.hpp"

namespace hekla::tools {

void cache(bool clear) {
  if (clear) clear_cache_folder();
  const vulkan::DiskCache disk;
  std::cout << formatted("{:<11}{}\n", "folder",
                         disk.folder().empty() ? "none; set HEKLA_CACHE_DIR" : utf8(disk.folder()));
  for (const auto& [kind, files, bytes] : disk.contents()) {
    std::cout << formatted("{:<11}{} {}, {}\n", kind, files.size(), files.size() == 1 ? "file" : "files",
                           bytes_phrase(bytes));
  }
}

}  // namespace hekla::tools
