#include "backend/vulkan/loader.hpp"

#include <dlfcn.h>

#include "backend/base/fail.hpp"

namespace hekla::vulkan {

VulkanEntry open_loader() {
  std::string cause;
  // The bundle and the wheels bring their own, under the first name.
  for (const char* const name : {"libvulkan-hekla.so.1", "libvulkan.so.1"}) {
    void* const library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    void* const entry = library == nullptr ? nullptr : dlsym(library, "vkGetInstanceProcAddr");
    if (entry != nullptr) return reinterpret_cast<VulkanEntry>(entry);
    const char* const error = dlerror();
    cause = error == nullptr ? name : error;
  }
  fail("cannot load the Vulkan loader ({}): install it, as Debian's libvulkan1 or Fedora's vulkan-loader", cause);
}

}  // namespace hekla::vulkan
