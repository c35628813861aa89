#include "python/session.hpp"

#include <dlfcn.h>
#include <nanobind/nanobind.h>

#include <utility>

#include "engine/engine.hpp"
#include "pairsum/error.hpp"

namespace nb = nanobind;

namespace pairsum::python {
namespace {

// Taking the GIL can cost another thread's whole time slice, so short calls never do.
constexpr std::chrono::milliseconds kSignalInterval{100};

/// Puts back the thread's CUDA context, which is where every framework reads its current device.
/// `cudaSetDevice` would not do: it creates a context on GPU 0 for a thread that had none.
class CallersDevice {
 public:
  CallersDevice() {
    if (driver().get != nullptr) driver().get(&context_);
  }
  CallersDevice(const CallersDevice&) = delete;
  CallersDevice& operator=(const CallersDevice&) = delete;
  ~CallersDevice() {
    if (driver().set != nullptr) driver().set(context_);
  }

 private:
  struct Driver {
    int (*get)(void**) = nullptr;
    int (*set)(void*) = nullptr;
  };

  static const Driver& driver() {
    static const Driver loaded = [] {
      void* library = dlopen("libcuda.so.1", RTLD_LAZY);
      if (library == nullptr) return Driver{};
      return Driver{reinterpret_cast<int (*)(void**)>(dlsym(library, "cuCtxGetCurrent")),
                    reinterpret_cast<int (*)(void*)>(dlsym(library, "cuCtxSetCurrent"))};
    }();
    return loaded;
  }

  void* context_ = nullptr;
};

void check_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

Session::Session(std::optional<int> communicator, const ContextOptions& options)
    : has_communicator_(communicator.has_value()) {
  exclusively([&] {
    context_ = communicator
                   ? engine::Runtime::context_on(comm::mpi().from_fortran(*communicator), options)
                   : Context(options);
    const Device& device = *engine::Runtime::of(*context_)->device;
    device_ = device.is_host() ? -1 : device.info().ordinal;
    stream_ = device.stream();
  });
}

Session::~Session() { close(); }

void Session::exclusively(const std::function<void()>& work) {
  const nb::gil_scoped_release no_gil;
  const std::lock_guard lock(mutex_);
  const CallersDevice callers_device;
  if (context_) engine::Runtime::of(*context_)->device->activate();
  work();
}

void Session::run(const std::function<void(const Context&)>& work) {
  if (lost_in_fork_) {
    throw Error(
        "this process was forked, and cannot use its parent's GPU, communicator or running "
        "call; start processes with multiprocessing.get_context('spawn')");
  }
  const nb::gil_scoped_release no_gil;
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(kSignalInterval)) check_signals();
  if (!context_) throw Error("the communicator has been freed, or MPI finalized");
  if (running_) throw Error("a signal handler or log handler cannot start a computation");

  const CallersDevice callers_device;
  running_ = true;
  next_signal_check_ = Clock::now() + kSignalInterval;
  std::exception_ptr failure;
  try {
    work(*context_);
  } catch (...) {
    failure = std::current_exception();
  }
  running_ = false;
  if (interruption_) failure = std::exchange(interruption_, nullptr);
  if (failure) std::rethrow_exception(failure);
}

void Session::call_python(const std::function<void()>& call) {
  if (interruption_) return;
  const nb::gil_scoped_acquire gil;
  try {
    call();
  } catch (const nb::python_error&) {
    interruption_ = std::current_exception();
  }
}

bool Session::interrupted() {
  if (!interruption_ && Clock::now() >= next_signal_check_) {
    call_python(check_signals);
    next_signal_check_ = Clock::now() + kSignalInterval;
  }
  return interruption_ != nullptr;
}

Session::Slot Session::add_slot() { return owned_.emplace(owned_.end()); }

void Session::remove_slot(Slot slot) {
  if (lost_in_fork_) return;
  exclusively([&] { slot->reset(); });
  owned_.erase(slot);
}

bool Session::survive_fork() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (device_ >= 0 || has_communicator_ || !lock.owns_lock() || running_) lost_in_fork_ = true;
  return !lost_in_fork_;
}

void Session::close() {
  if (lost_in_fork_) return;
  exclusively([&] {
    {
      const nb::gil_scoped_acquire gil;  // It guards the list itself.
      for (std::shared_ptr<void>& held : owned_) held.reset();
    }
    context_.reset();
  });
}

}  // namespace pairsum::python
