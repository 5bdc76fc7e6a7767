#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "hekla/error.hpp"
#include "hekla/hekla.h"

// What crosses between C and C++: arguments that may be anything, and exceptions that must not.
namespace hekla::c {

template <class Work>
hekla_status guarded(const Work& work) noexcept {
  try {
    work();
    return HEKLA_OK;
  } catch (const Error& error) {
    switch (error.cause()) {
      case Cause::out_of_memory: return hekla_fail(HEKLA_OUT_OF_MEMORY, error.what());
      case Cause::device_lost: return hekla_fail(HEKLA_DEVICE_LOST, error.what());
      case Cause::cancelled: return hekla_fail(HEKLA_CANCELLED, error.what());
      case Cause::unsupported: return hekla_fail(HEKLA_UNSUPPORTED, error.what());
      default: return hekla_fail(HEKLA_FAILED, error.what());
    }
  } catch (const std::bad_alloc&) {
    return hekla_fail(HEKLA_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::invalid_argument& error) {
    return hekla_fail(HEKLA_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return hekla_fail(HEKLA_FAILED, error.what());
  } catch (...) {
    return hekla_fail(HEKLA_FAILED, "an exception of unknown type");
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw std::invalid_argument(std::string(name) + " is null");
  return *pointer;
}

inline std::string text_of(const char* text, const char* name) { return &required(text, name); }

template <class T>
std::span<const T> list_of(const T* items, std::size_t count, const char* name) {
  return {count == 0 ? nullptr : &required(items, name), count};
}

/// One of the values from 0 up to `last`.
template <class Enumeration>
Enumeration choice_of(std::int64_t number, Enumeration last, const char* name) {
  if (number < 0 || number > static_cast<std::int64_t>(last)) {
    throw std::invalid_argument(std::string(name) + " cannot be " + std::to_string(number));
  }
  return static_cast<Enumeration>(number);
}

/// This version's form of a structure that may be from an older one or, with zeros in the rest, from a newer.
template <class Structure>
Structure current(const Structure* given) {
  Structure own{};
  if (given == nullptr) return own;
  if (given->size < sizeof given->size) throw std::invalid_argument("a structure's `size` must be set to its sizeof");
  const std::span bytes(reinterpret_cast<const unsigned char*>(given), given->size);
  const std::size_t known = std::min(bytes.size(), sizeof own);
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
    throw std::invalid_argument("a structure sets members that this version of Hekla lacks");
  }
  std::memcpy(&own, given, known);
  return own;
}

/// Likewise for an array, whose stride is the `size` that the caller knows.
template <class Structure>
std::vector<Structure> current_list(const Structure* given, std::size_t count, const char* name) {
  std::vector<Structure> list;
  while (list.size() < count) {
    list.push_back(current(&required(given, name)));
    given = reinterpret_cast<const Structure*>(reinterpret_cast<const char*>(given) + given->size);
  }
  return list;
}

/// Writes a result into a structure of any version. Members that this one lacks become zero.
template <class Structure>
void fill(Structure& given, Structure own) {
  if (given.size < sizeof given.size) throw std::invalid_argument("a structure's `size` must be set to its sizeof");
  own.size = given.size;
  std::memset(static_cast<void*>(&given), 0, own.size);
  std::memcpy(&given, &own, std::min(own.size, sizeof own));
}

template <class Handle, class Make>
hekla_status create(Handle** result, const Make& make) {
  return guarded([&] {
    required(result, "the place for the result") = nullptr;
    *result = new Handle{make()};
  });
}

/// How a list is handed out. Without a handle it is empty.
template <class Handle, class List>
auto hand_out(const Handle* handle, const List& list, std::size_t* count) noexcept {
  if (count != nullptr) *count = handle == nullptr ? 0 : list(*handle).size();
  return handle == nullptr ? nullptr : list(*handle).data();
}

}  // namespace hekla::c
