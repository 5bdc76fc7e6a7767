#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

namespace hekla::vulkan {

/// Objects by key, each of which lives while it has a user. Safe to share between threads.
template <class Key, class Object>
class SharedObjects {
 public:
  /// `make` runs without the lock. If two threads make the same object, the first is kept.
  template <class Make>
  std::shared_ptr<const Object> get(const Key& key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (auto known = objects_[key].lock()) return known;
    lock.unlock();
    auto made = std::make_shared<const Object>(make());
    lock.lock();
    if (auto known = objects_[key].lock()) return known;
    std::erase_if(objects_, [](const auto& entry) { return entry.second.expired(); });
    objects_[key] = made;
    return made;
  }

  /// How many are alive.
  std::size_t count() {
    const std::scoped_lock lock(mutex_);
    return std::ranges::count_if(objects_, [](const auto& entry) { return !entry.second.expired(); });
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Object>> objects_;
};

}  // namespace hekla::vulkan
