#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>

#include "backend/base/files.hpp"

// All that differs between operating systems. The folders `posix` and `windows` each define it.
namespace hekla::os {

/// A number that is another in a forked child. It costs no system call.
std::uint32_t forks_so_far();

/// Keeps the library that holds this code from being unloaded, for the sake of threads that never end.
void stay_loaded();

/// The variable's value. Empty if it is not set.
std::filesystem::path path_variable(const char* name);
/// Where a user's programs keep their caches. Empty if there is no such place.
std::filesystem::path users_caches();

/// Opens a file that must not exist yet, to write bytes. Other programs do not inherit it. Null, with `errno`, on
/// failure.
std::FILE* create_file(const std::filesystem::path& path);

struct WatchedMapping {
  MappedFile contents;
  /// Whether the file was written to since the last call. For one thread at a time.
  std::function<bool()> has_changed;
};

/// Maps a file that is not empty. Reading the bytes stays safe, whatever happens to the file.
WatchedMapping map_and_watch(const std::filesystem::path& path);

using Function = void (*)();
/// The `vkGetInstanceProcAddr` of the machine's Vulkan loader, which then stays loaded. Throws if there is none.
Function open_vulkan_loader();

/// What the command sets for its whole process, and a library must not.
void prepare_command();
/// Whether standard error is a terminal that follows ANSI's escape sequences.
bool errors_go_to_terminal();

}  // namespace hekla::os
