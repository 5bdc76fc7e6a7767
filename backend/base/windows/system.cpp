#include "backend/base/system.hpp"

#include <windows.h>

#include <clocale>
#include <system_error>
#include <utility>

#include "backend/base/fail.hpp"

namespace hekla::os {
namespace {

std::string last_error() { return std::system_category().message(static_cast<int>(GetLastError())); }

}  // namespace

std::uint32_t forks_so_far() { return 0; }

void stay_loaded() {
  static constexpr wchar_t within = 0;
  HMODULE library = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, &within, &library);
}

std::filesystem::path path_variable(const char* name) {
  const std::filesystem::path wide(name);
  std::wstring value(GetEnvironmentVariableW(wide.c_str(), nullptr, 0), L'\0');
  value.resize(GetEnvironmentVariableW(wide.c_str(), value.data(), static_cast<DWORD>(value.size())));
  return value;
}

std::filesystem::path users_caches() { return path_variable("LOCALAPPDATA"); }

std::FILE* create_file(const std::filesystem::path& path) { return _wfopen(path.c_str(), L"wbxN"); }

// While the handle is open Windows lets nobody write to the file, so there is nothing to watch.
WatchedMapping map_and_watch(const std::filesystem::path& path) {
  HANDLE handle = CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr, OPEN_EXISTING,
                              FILE_ATTRIBUTE_NORMAL, nullptr);
  if (handle == INVALID_HANDLE_VALUE) {
    const std::string cause = last_error();
    fail("cannot read \"{}\": {}", utf8(path), cause);
  }
  const std::shared_ptr<void> lock(handle, CloseHandle);
  const auto both = std::make_shared<const std::pair<MappedFile, std::shared_ptr<void>>>(map_file(path), lock);
  return {.contents = {.bytes = both->first.bytes, .owner = both}, .has_changed = [] { return false; }};
}

Function open_vulkan_loader() {
  // The flag leaves the current folder out of the search.
  HMODULE library = LoadLibraryExW(L"vulkan-1.dll", nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  FARPROC entry = library == nullptr ? nullptr : GetProcAddress(library, "vkGetInstanceProcAddr");
  if (entry == nullptr)
    fail("cannot load the Vulkan loader, vulkan-1.dll ({}): it comes with a GPU's driver", last_error());
  return reinterpret_cast<Function>(entry);
}

// The command's manifest makes its arguments and narrow paths UTF-8. This does so for what it writes to a console.
void prepare_command() { static_cast<void>(std::setlocale(LC_CTYPE, ".UTF-8")); }

bool errors_go_to_terminal() {
  HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(errors, &mode) != 0 && SetConsoleMode(errors, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

}  // namespace hekla::os
