// Waiting by polling, and what a wait that is given up leaves behind.
#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace pairsum::comm {

using Seconds = std::chrono::duration<double>;

inline constexpr double kForever = std::numeric_limits<double>::infinity();

/// Seconds on a steady clock.
inline double now() { return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// Polls `done`, and returns false if it is still false after `seconds`. It spins while ranks that
/// are in step can be expected, then yields to ranks that share the core, and then sleeps for at
/// most 3% of the time already waited.
template <class Done>
bool poll_until(const Done& done, double seconds) {
  constexpr double kSpin = 20e-6;
  constexpr double kYield = 2e-3;
  constexpr double kLongestSleep = 1e-3;
  const double start = now();
  while (!done()) {
    const double waited = now() - start;
    if (waited > seconds) return done();
    if (waited > kYield) {
      std::this_thread::sleep_for(Seconds(std::min(waited / 32, kLongestSleep)));
    } else if (waited > kSpin) {
      std::this_thread::yield();
    }
  }
  return true;
}

/// MPI cannot cancel a collective or a matched message, and may use its memory at any later time.
inline void keep_forever(std::shared_ptr<void> memory) {
  static std::mutex mutex;
  static auto* const kept = new std::vector<std::shared_ptr<void>>;
  const std::lock_guard lock(mutex);
  kept->push_back(std::move(memory));
}

}  // namespace pairsum::comm
