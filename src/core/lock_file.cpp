#include "core/lock_file.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <cerrno>
#include <chrono>
#include <random>
#include <sstream>
#include <system_error>
#include <utility>

#include "core/stopwatch.hpp"
#include "pairsum/error.hpp"

namespace pairsum {
namespace {

constexpr std::chrono::seconds kBetweenCounts{1};
constexpr std::chrono::milliseconds kBetweenLooks{50};
constexpr std::string_view kLocked = "locked";

std::string this_host() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

/// The file has five lines: the host, the process ID, `kLocked` if the holder has the kernel's
/// lock, a random number, and the count.
struct Sighting {
  int error = 0;
  bool locked = false;
  std::string text{};
  std::string host{};
  std::string process{};
  std::string locking{};
};

/// NFS asks its server for the newest contents only when a file is opened.
Sighting look_at(const std::string& path) {
  const Descriptor file = Descriptor::inspect(path);
  if (!file.is_open()) return {.error = errno};
  Sighting seen{.text = std::string(256, '\0')};
  const ssize_t size = read(file.get(), seen.text.data(), seen.text.size());
  if (size < 0) return {.error = errno};
  seen.text.resize(size);
  // A holder locks before it writes, so text without a lock after it is a dead holder's.
  seen.locked = file.is_locked_by_another();
  std::istringstream lines(seen.text);
  for (std::string* line : {&seen.host, &seen.process, &seen.locking}) std::getline(lines, *line);
  return seen;
}

[[noreturn]] void refuse_lock(const std::string& path, int code) {
  throw InputError(
      fmt::format("cannot use the lock file {}: {}", path, std::generic_category().message(code)));
}

enum class Holder { alive, dead, gone };

/// Leaves the last sighting in `seen`.
Holder watch(const std::string& path, double patience_seconds, Sighting& seen) {
  const Stopwatch waited;
  Stopwatch silent;
  seen = look_at(path);
  std::string last_text = seen.text;
  for (;; seen = look_at(path)) {
    if (seen.error == ENOENT || seen.error == ESTALE) return Holder::gone;
    if (seen.error != 0) refuse_lock(path, seen.error);
    if (seen.host == this_host() && seen.locking == kLocked && !seen.locked) return Holder::dead;
    // Signs of life do not count at once: the ranks of a killed job take some seconds to end.
    if (std::exchange(last_text, seen.text) != seen.text) {
      if (waited.seconds() >= patience_seconds / 3) return Holder::alive;
      silent.lap();
    }
    if (silent.seconds() >= patience_seconds) break;
    std::this_thread::sleep_for(kBetweenLooks);
  }
  const bool elsewhere = !seen.host.empty() && seen.host != this_host();
  return seen.locked && !elsewhere ? Holder::alive : Holder::dead;
}

bool write_at(const Descriptor& file, const std::string& text, std::size_t offset) {
  const ssize_t written = pwrite(file.get(), text.data(), text.size(), static_cast<off_t>(offset));
  return written == std::ssize(text);
}

}  // namespace

LockFile::Attempt LockFile::take(const std::string& path, double patience_seconds) {
  for (bool was_abandoned = false;;) {
    const int descriptor = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
      return {.lock = std::unique_ptr<LockFile>(new LockFile(path, descriptor)),
              .was_abandoned = was_abandoned};
    }
    if (errno != EEXIST) refuse_lock(path, errno);
    Sighting seen;
    const Holder holder = watch(path, patience_seconds, seen);
    if (holder == Holder::alive) {
      return {.holder = seen.host.empty()
                            ? "an unknown process"
                            : fmt::format("process {} on {}", seen.process, seen.host)};
    }
    if (holder == Holder::gone) continue;
    // If two processes get here together, one may remove the other's new file. `is_held` tells.
    if (unlink(path.c_str()) != 0 && errno != ENOENT) refuse_lock(path, errno);
    was_abandoned = true;
  }
}

LockFile::LockFile(std::string path, int descriptor) : path_(std::move(path)), file_(descriptor) {
  signature_ = fmt::format("{}\n{}\n{}\n{}\n", this_host(), getpid(), file_.lock() ? kLocked : "",
                           std::random_device()());
  // A full disk must not keep a job from resuming and writing its result elsewhere.
  if (!write_at(file_, signature_, 0)) {
    [[maybe_unused]] const int ignored = ftruncate(file_.get(), 0);
    signature_.clear();
    return;
  }
  counter_ = std::thread([this, released = released_.get_future()] {
    for (long count = 1; released.wait_for(kBetweenCounts) == std::future_status::timeout;) {
      write_at(file_, std::to_string(count++), signature_.size());
      fdatasync(file_.get());
    }
  });
}

LockFile::~LockFile() {
  released_.set_value();
  if (counter_.joinable()) counter_.join();
  if (is_held()) unlink(path_.c_str());
}

bool LockFile::is_held() const {
  const Sighting seen = look_at(path_);
  return seen.error == 0 &&
         (signature_.empty() ? seen.text.empty() : seen.text.starts_with(signature_));
}

}  // namespace pairsum
