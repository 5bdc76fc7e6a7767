#include "backend/base/system.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "backend/base/fail.hpp"

namespace hekla::os {
namespace {

#ifdef __APPLE__
constexpr std::array loaders{"libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib", "libMoltenVK.dylib"};
constexpr const char* loader_package = "install MoltenVK or the Vulkan SDK";
constexpr const char* caches_in_home = "Library/Caches";
#else
// The bundle and the wheels bring their own, under the first name.
constexpr std::array loaders{"libvulkan-hekla.so.1", "libvulkan.so.1"};
constexpr const char* loader_package = "install it, as Debian's libvulkan1 or Fedora's vulkan-loader";
constexpr const char* caches_in_home = ".cache";
#endif

}  // namespace

std::uint32_t forks_so_far() {
  static std::atomic<std::uint32_t> forks = 0;
  [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

// The linker marks the libraries so on Linux, and macOS never unloads one that has thread-local variables.
void stay_loaded() {}

std::filesystem::path path_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::filesystem::path users_caches() {
  if (auto caches = path_variable("XDG_CACHE_HOME"); !caches.empty()) return caches;
  const std::filesystem::path home = path_variable("HOME");
  return home.empty() ? home : home / caches_in_home;
}

std::FILE* create_file(const std::filesystem::path& path) { return std::fopen(path.c_str(), "wbxe"); }

Function open_vulkan_loader() {
  std::string cause;
  for (const char* const name : loaders) {
    void* const library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    void* const entry = library == nullptr ? nullptr : dlsym(library, "vkGetInstanceProcAddr");
    if (entry != nullptr) return reinterpret_cast<Function>(entry);
    const char* const error = dlerror();
    cause = error == nullptr ? name : error;
  }
  fail("cannot load the Vulkan loader ({}): {}", cause, loader_package);
}

void prepare_command() {
  // Past the limit on file size a write then fails like any other, and is cleaned up.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace hekla::os
