// A context as Python threads share it.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "pairsum/context.hpp"

namespace pairsum::python {

/// Every method is called with the GIL held.
class Session {
 public:
  /// `communicator` is a Fortran handle, the one form that every MPI binding can give.
  Session(std::optional<int> communicator, const ContextOptions& options);
  ~Session();

  /// Runs `work` without the GIL, after any other thread's, and leaves the caller's CUDA device
  /// current. If a signal handler raised meanwhile, its exception replaces the outcome.
  void run(const std::function<void(const Context&)>& work);

  /// For `Options::should_stop`, so that Ctrl-C stops `run`.
  bool interrupted();

  /// For a callback within `run`. What `call` raises stops the run as Ctrl-C does.
  void call_python(const std::function<void()>& call);

  /// The session owns its operators and points, so that `close` can end them before MPI ends.
  using Slot = std::list<std::shared_ptr<void>>::iterator;
  Slot add_slot();
  void remove_slot(Slot slot);
  void close();

  /// Call it first in a forked child. A GPU, MPI and another thread's call do not pass through a
  /// fork: with any of them it returns false, `run` throws from then on, and nothing is freed.
  bool survive_fork();

  /// The CUDA device, or -1 on the CPU.
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] void* stream() const { return stream_; }

 private:
  using Clock = std::chrono::steady_clock;

  void exclusively(const std::function<void()>& work);

  // Recursive, since the garbage collector may free an operator inside one of `run`'s callbacks.
  std::recursive_timed_mutex mutex_;
  std::optional<Context> context_;
  std::list<std::shared_ptr<void>> owned_;
  bool has_communicator_;
  bool lost_in_fork_ = false;
  bool running_ = false;
  Clock::time_point next_signal_check_;
  std::exception_ptr interruption_;
  int device_ = -1;
  void* stream_ = nullptr;
};

/// An object in a slot of a session, which must outlast it.
template <class T>
class Owned {
 public:
  explicit Owned(Session& session) : session_(session), slot_(session.add_slot()) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { session_.remove_slot(slot_); }

  template <class... Arguments>
  void make(const Arguments&... arguments) {
    session_.run(
        [&](const Context& context) { *slot_ = std::make_shared<T>(context, arguments...); });
  }

  void use(const std::function<void(T&)>& work) {
    session_.run([&](const Context&) { work(*static_cast<T*>(slot_->get())); });
  }

 private:
  Session& session_;
  Session::Slot slot_;
};

}  // namespace pairsum::python
