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

class StopPoll {
 public:
  StopPoll(bool has_checkpoint, bool speaks) : has_checkpoint_(has_checkpoint), speaks_(speaks) {
    if (const char* file = std::getenv("PAIRSUM_STOP_FILE"); file != nullptr && speaks) {
      file_ = file;
    }
  }

  bool operator()() {
    if (!file_.empty() && age_.seconds() >= next_look_) {
      next_look_ = age_.seconds() + kSecondsBetweenLooks;
      if (access(file_.c_str(), F_OK) == 0) requested = true;
    }
    if (requested && !has_checkpoint_ && speaks_) {
      speaks_ = false;
      note("asked to stop, but without --checkpoint there is nothing to save to; carrying on");
    }
    return requested && has_checkpoint_;
  }

 private:
  bool has_checkpoint_;
  bool speaks_;
  std::string file_;  // only one rank looks for it
  Stopwatch age_;
  double next_look_ = 0;
};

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
  return StopPoll(has_checkpoint, speaks);
}

}  // namespace pairsum::cli
