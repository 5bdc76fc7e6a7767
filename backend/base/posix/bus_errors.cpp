#include "backend/base/posix/bus_errors.hpp"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstdint>

namespace hekla {

/// A signal handler can take no lock, so entries form a list that only grows, and are used again.
struct BusErrorGuard::Entry {
  std::atomic<bool> taken = true;
  std::atomic<const std::byte*> start = nullptr;
  std::atomic<std::size_t> size = 0;
  std::atomic<bool> tripped = false;
  Entry* next = nullptr;
};

namespace {

struct BusErrors {
  std::atomic<BusErrorGuard::Entry*> entries = nullptr;
  struct sigaction previous{};
};

BusErrors& bus_errors() {
  static constinit BusErrors all;
  return all;
}

bool replace_with_zeros(const void* address) {
  for (BusErrorGuard::Entry* entry = bus_errors().entries; entry != nullptr; entry = entry->next) {
    const std::byte* const start = entry->start;
    const std::size_t size = entry->size;
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
    if (start == nullptr || offset >= size || start != entry->start) continue;
    entry->tripped = true;
    return mmap(const_cast<std::byte*>(start), size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
           MAP_FAILED;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  if (info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr)) return;
  const struct sigaction& previous = bus_errors().previous;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    sigaction(signal, &previous, nullptr);
    static_cast<void>(raise(signal));
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

int handle_bus_errors() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  return sigaction(SIGBUS, &action, &bus_errors().previous);
}

BusErrorGuard::Entry* take_entry() {
  std::atomic<BusErrorGuard::Entry*>& first = bus_errors().entries;
  for (BusErrorGuard::Entry* entry = first; entry != nullptr; entry = entry->next) {
    if (!entry->taken.exchange(true)) return entry;
  }
  auto* const entry = new BusErrorGuard::Entry{.next = first};
  while (!first.compare_exchange_weak(entry->next, entry)) {
  }
  return entry;
}

}  // namespace

BusErrorGuard::BusErrorGuard(std::span<const std::byte> mapping) : entry_(take_entry()) {
  [[maybe_unused]] static const int installed = handle_bus_errors();
  entry_->tripped = false;
  entry_->size = mapping.size();
  entry_->start = mapping.data();
}

BusErrorGuard::~BusErrorGuard() {
  entry_->start = nullptr;
  entry_->taken = false;
}

bool BusErrorGuard::tripped() const { return entry_->tripped; }

}  // namespace hekla
