#include "io/arrow/worker.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <system_error>

namespace pairsum::io {

extern const char* const kBuildsPython;
extern const char* const kWorkerSource;

namespace {

// With -c, Python would import from the working directory, which holds the user's data. A missing
// package ends the worker in silence, and `receive` explains it.
constexpr const char* kPrelude = R"(import sys
sys.path[:] = filter(None, sys.path)
import importlib.util
if not all(map(importlib.util.find_spec, ["numpy", "pyarrow"])): sys.exit(1)
)";

std::string python() {
  if (const char* chosen = std::getenv("PAIRSUM_ARROW_PYTHON")) return chosen;
  return access(kBuildsPython, X_OK) == 0 ? kBuildsPython : "python3";
}

[[noreturn]] void refuse_without_worker(const std::string& path, const std::string& cause) {
  refuse(path,
         "Parquet and Arrow files are read by pyarrow, and {0} {1}; run {0} -m pip install numpy "
         "pyarrow, or set PAIRSUM_ARROW_PYTHON to a Python that has both",
         python(), cause);
}

int checked(long result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "starting pyarrow");
  return static_cast<int>(result);
}

/// A file without a name, which the worker inherits. Older C libraries lack the function.
int file_in_memory() { return checked(syscall(SYS_memfd_create, "pairsum", 0)); }

std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

/// Returns an error number. A request to stop is meant for the job, and must not end the worker.
int spawn(pid_t& process, std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error =
      posix_spawnp(&process, arguments[0], nullptr, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  return error;
}

}  // namespace

ArrowWorker::ArrowWorker(const Reading& reading) : reading_(reading), memory_(file_in_memory()) {
  // A worker that another thread starts meanwhile would hold the other end open.
  static std::mutex turn;
  const std::lock_guard lock(turn);
  int ends[2] = {};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  channel_.reset(ends[0]);
  const Descriptor other_end(ends[1]);
  checked(fcntl(channel_.get(), F_SETFD, FD_CLOEXEC));
  std::vector<std::string> words{python(), "-c", std::string(kPrelude) + kWorkerSource,
                                 std::to_string(other_end.get()), std::to_string(memory_.get())};
  if (!reading.shards.empty()) {
    words.insert(words.end(), reading.shards.begin(), reading.shards.end());
  } else if (reading.bytes.mapped) {
    words.push_back(reading.path);
  } else {
    copy_.reset(file_in_memory());
    std::ofstream(words.emplace_back(path_of(copy_)), std::ios::binary) << reading.bytes.data;
  }
  if (const int error = spawn(process_, std::move(words)); error != 0) {
    refuse_without_worker(
        reading.path, fmt::format("did not start ({})", std::generic_category().message(error)));
  }
}

ArrowWorker::~ArrowWorker() {
  kill(process_, SIGKILL);
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) continue;
}

void ArrowWorker::send(const nlohmann::json& message) const {
  const std::string line = message.dump() + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(channel_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;  // The worker has ended, which `receive` reports.
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

nlohmann::json ArrowWorker::receive() const {
  std::string line;
  while (!line.ends_with('\n')) {
    char chunk[4096];
    const ssize_t got = read(channel_.get(), chunk, sizeof chunk);
    if (got > 0) line.append(chunk, got);
    if (got > 0 || (got < 0 && errno == EINTR)) continue;
    siginfo_t end{};
    waitid(P_PID, process_, &end, WEXITED | WNOWAIT);
    if (end.si_code == CLD_EXITED) refuse_without_worker(reading_.path, "could not run it");
    refuse(reading_.path,
           "pyarrow was ended by signal {} while it read this; the file is damaged, or too large "
           "for the memory",
           end.si_status);
  }
  nlohmann::json message = nlohmann::json::parse(line);
  if (!message.contains("error")) return message;
  throw_input_error(reading_.shards.empty() ? reading_.path : reading_.shards.at(message["file"]),
                    message["error"]);
}

Bytes ArrowWorker::memory() const {
  Bytes bytes = map_file(memory_.get(), reading_.path);
  bytes.mapped = false;  // Other ranks cannot map it.
  return bytes;
}

}  // namespace pairsum::io
