#pragma once

#include <cstdint>
#include <memory>

namespace hekla {

/// Remembers the process that made it. A forked child has a copy of every object, but none of the threads behind it.
class Origin {
 public:
  Origin();

  [[nodiscard]] bool is_inherited() const;
  /// Throws in a forked child.
  void check() const;

 private:
  std::uint32_t forks_;
};

/// Throws, saying that a forked child cannot use Vulkan.
[[noreturn]] void fail_after_fork();

/// Shares a new object, which a forked child never destroys: the driver would wait for threads that are not there.
template <class T>
std::shared_ptr<T> owned_by_process(T* object) {
  return {object, [origin = Origin()](T* own) {
            if (!origin.is_inherited()) delete own;
          }};
}

}  // namespace hekla
