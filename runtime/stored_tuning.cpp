#include "runtime/stored_tuning.hpp"

#include <sstream>

#include "backend/base/fail.hpp"
#include "backend/vulkan/disk_cache.hpp"

namespace hekla {
namespace {

constexpr auto kind = vulkan::DiskCache::Kind::tuning;

std::string key_of(const DeviceInfo& device) { return device.name + ", " + device.driver; }

}  // namespace

// An entry has two lines for each task: the task, and its variant.
std::shared_ptr<const Tuning> load_tuning(const DeviceInfo& device) {
  const std::vector<std::byte> bytes = vulkan::DiskCache().read(kind, key_of(device));
  if (bytes.empty()) return nullptr;
  std::istringstream lines(std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  Tuning tuning;
  for (std::string task; std::getline(lines, task);) std::getline(lines, tuning[task]);
  return std::make_shared<const Tuning>(std::move(tuning));
}

void store_tuning(const DeviceInfo& device, Tuning tuning) {
  if (const auto earlier = load_tuning(device)) tuning.insert(earlier->begin(), earlier->end());
  std::string text;
  for (const auto& [task, variant] : tuning) text.append(task).append("\n").append(variant).append("\n");
  const vulkan::DiskCache cache;
  cache.write(kind, key_of(device), std::as_bytes(std::span(text)));
  if (cache.read(kind, key_of(device)).empty() && !text.empty()) {
    fail("cannot write to the cache folder; HEKLA_CACHE_DIR can name another");
  }
}

}  // namespace hekla
