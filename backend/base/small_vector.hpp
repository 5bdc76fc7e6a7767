#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

namespace hekla {

/// A `std::vector` of plain data that holds up to `Room` elements in itself. A plan makes tens of thousands of short
/// lists, and would spend a third of its time allocating them.
template <class T, std::size_t Room>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() = default;
  explicit SmallVector(std::size_t count, T value = {}) { resize(count, value); }
  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    insert(end(), first, last);
  }
  SmallVector(std::initializer_list<T> values) : SmallVector(values.begin(), values.end()) {}
  SmallVector(const std::vector<T>& values) : SmallVector(values.data(), values.data() + values.size()) {}
  operator std::vector<T>() const { return {begin(), end()}; }

  SmallVector(const SmallVector& other) { *this = other; }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    if (is_inside() && other.is_inside()) {
      std::memcpy(inside_, other.inside_, sizeof inside_);
      size_ = other.size_;
    } else {
      assign(other.begin(), other.end());
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    take(other);
    return *this;
  }
  ~SmallVector() { release(); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  auto rbegin() { return std::reverse_iterator(end()); }
  auto rend() { return std::reverse_iterator(begin()); }
  T& operator[](std::size_t index) { return data_[index]; }
  T& front() { return data_[0]; }
  T& back() { return data_[size_ - 1]; }
  const T* data() const { return data_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }
  const T& operator[](std::size_t index) const { return data_[index]; }
  const T& front() const { return data_[0]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    if (size_ == capacity_) grow(size_ + 1);
    data_[size_++] = value;
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }
  void resize(std::size_t count, T value = {}) {
    if (count > capacity_) grow(count);
    for (; size_ < count; ++size_) data_[size_] = value;
    size_ = count;
  }
  template <std::forward_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    clear();
    insert(end(), first, last);
  }
  T* insert(const T* place, T value) { return insert(place, 1, value); }
  T* insert(const T* place, std::size_t count, T value) {
    return std::fill_n(open(place, count), count, value) - count;
  }
  T* insert(const T* place, std::initializer_list<T> values) { return insert(place, values.begin(), values.end()); }
  template <std::forward_iterator Iterator>
  T* insert(const T* place, Iterator first, Iterator last) {
    T* const gap = open(place, std::distance(first, last));
    std::copy(first, last, gap);
    return gap;
  }
  T* erase(const T* place) { return erase(place, place + 1); }
  T* erase(const T* first, const T* last) {
    T* const gap = data_ + (first - data_);
    std::copy(data_ + (last - data_), end(), gap);
    size_ -= last - first;
    return gap;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend bool operator<(const SmallVector& a, const SmallVector& b) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  T* inside() { return reinterpret_cast<T*>(inside_); }
  [[nodiscard]] bool is_inside() const { return capacity_ == Room; }

  void release() {
    if (!is_inside()) std::allocator<T>().deallocate(data_, capacity_);
  }

  void take(SmallVector& other) {
    std::memcpy(inside_, other.inside_, sizeof inside_);
    data_ = other.is_inside() ? inside() : std::exchange(other.data_, other.inside());
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, Room);
  }

  [[gnu::noinline]] void grow(std::size_t count) {
    count = std::max(count, 2 * capacity_);
    T* const larger = std::allocator<T>().allocate(count);
    std::copy(begin(), end(), larger);
    release();
    data_ = larger;
    capacity_ = count;
  }

  /// Makes a gap of `count` elements.
  [[gnu::noinline]] T* open(const T* place, std::size_t count) {
    const std::size_t before = place - data_;
    if (size_ + count > capacity_) grow(size_ + count);
    std::copy_backward(data_ + before, end(), end() + count);
    size_ += count;
    return data_ + before;
  }

  alignas(T) std::byte inside_[Room * sizeof(T)]{};  // NOLINT(modernize-avoid-c-arrays): raw storage.
  T* data_ = inside();
  std::size_t size_ = 0;
  std::size_t capacity_ = Room;
};

}  // namespace hekla
