#include "cli/stop.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>

#include "cli/console.hpp"

namespace pairsum::cli {
namespace {

// The file is often on a network file system.
constexpr double kSecondsBetweenLooks = 0.2;

std::atomic<bool> requested = false;
static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler sets it");

}  // namespace

void catch_stop_signal() {
  struct sigaction action {};
  action.sa_handler = [](int) { requested = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  // A parent can block the signal to cover even the moments before this call.
  sigset_t stop_signal{};
  sigemptyset(&stop_signal);
  sigaddset(&stop_signal, SIGUSR1);
  sigprocmask(SIG_UNBLOCK, &stop_signal, nullptr);
}

std::function<bool()> stop_poll(bool has_checkpoint, bool speaks) {
  const char* name = std::getenv("PAIRSUM_STOP_FILE");
  const std::string file = name != nullptr && speaks ? name : "";  // Only one rank looks for it.
  return [=, age = Stopwatch(), next_look = 0.0]() mutable {
    if (!file.empty() && age.seconds() >= next_look) {
      next_look = age.seconds() + kSecondsBetweenLooks;
      if (access(file.c_str(), F_OK) == 0) requested = true;
    }
    if (requested && !has_checkpoint && speaks) {
      speaks = false;
      note("asked to stop, but without --checkpoint there is nothing to save to; carrying on");
    }
    return requested && has_checkpoint;
  };
}

}  // namespace pairsum::cli
