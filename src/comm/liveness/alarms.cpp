#include "comm/liveness/alarms.hpp"

#include <semaphore.h>

#include <atomic>
#include <csignal>

#include "comm/waiting.hpp"

namespace pairsum::comm {
namespace {

sem_t wake_up;
std::atomic<bool> terminated = false;

void on_sigterm(int /*signal*/) {
  terminated = true;
  sem_post(&wake_up);
}

}  // namespace

Alarm::Alarm(double seconds, std::function<void()> action)
    : thread_([seconds, action = std::move(action), cancelled = cancel_.get_future()] {
        constexpr double kLongest = 1e8;  // Longer times overflow the clock.
        const Seconds time(std::min(seconds, kLongest));
        if (cancelled.wait_for(time) == std::future_status::timeout) action();
      }) {}

Alarm::~Alarm() {
  cancel_.set_value();
  thread_.join();
}

LastWords::LastWords(std::function<void()> action) {
  struct sigaction earlier {};
  sigaction(SIGTERM, nullptr, &earlier);
  if (earlier.sa_handler != SIG_DFL) return;
  sem_init(&wake_up, 0, 0);
  thread_ = std::thread([action = std::move(action)] {
    while (sem_wait(&wake_up) != 0) {
    }
    if (!terminated) return;
    action();
    std::signal(SIGTERM, SIG_DFL);
    std::raise(SIGTERM);
  });
  std::signal(SIGTERM, on_sigterm);
}

LastWords::~LastWords() {
  if (!thread_.joinable()) return;
  std::signal(SIGTERM, SIG_DFL);
  sem_post(&wake_up);
  thread_.join();
}

}  // namespace pairsum::comm
