// Threads that act while the main thread is held in a call that may never return.
#pragma once

#include <functional>
#include <future>
#include <thread>

namespace pairsum::comm {

/// Calls `action` after `seconds`, unless it is destroyed first.
class Alarm {
 public:
  Alarm(double seconds, std::function<void()> action);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm();

 private:
  std::promise<void> cancel_;
  std::thread thread_;
};

/// Lets `action` run before SIGTERM ends the process, unless the signal has a handler already. At
/// most one exists at a time.
class LastWords {
 public:
  explicit LastWords(std::function<void()> action);
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  ~LastWords();

 private:
  std::thread thread_;
};

}  // namespace pairsum::comm
