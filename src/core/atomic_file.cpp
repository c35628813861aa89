#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "pairsum/error.hpp"

namespace pairsum {
namespace {

std::string directory_of(const std::string& path) {
  const auto slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

bool is_standard_output(const std::string& path) {
  struct stat file {};
  struct stat output {};
  return stat(path.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
         file.st_dev == output.st_dev && file.st_ino == output.st_ino;
}

constexpr const char* kTemporary = "new-";
constexpr const char* kUntouched = "; any earlier file of that name is untouched";

std::string temporary_beside(const std::string& target) {
  std::random_device random;
  return hidden_beside(target) + kTemporary + std::to_string(random()) + std::to_string(random());
}

std::string link_to(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

std::string cannot_write(const std::string& path, int code) {
  return "cannot write " + path + ": " + std::generic_category().message(code);
}

[[noreturn]] void refuse(const std::string& path, int code) {
  throw InputError(cannot_write(path, code) + (code == ENOENT
                                                   ? "; create its directory first"
                                                   : "; name a file that you may write"));
}

/// Best effort: the file is already in place, and some file systems cannot sync a directory.
void sync_directory(const std::string& path) {
  const Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory.is_open()) fsync(directory.get());
}

}  // namespace

std::string follow_links(std::string path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    if (path.starts_with("/proc/") || path.starts_with("/dev/fd/")) return {};
    std::string next(PATH_MAX, '\0');
    const ssize_t size = readlink(path.c_str(), next.data(), next.size());
    if (size <= 0) break;
    next.resize(static_cast<std::size_t>(size));
    path = next.front() == '/' ? next : directory_of(path).append(next);
  }
  return path;
}

bool streams_to_standard_output(const std::string& path) {
  return follow_links(path).empty() && is_standard_output(path);
}

std::string hidden_beside(const std::string& target) {
  constexpr std::size_t kLongest = NAME_MAX - 64;
  std::string name = target.substr(target.rfind('/') + 1);
  if (name.size() > kLongest) name = std::to_string(std::hash<std::string>()(name));
  return directory_of(target) + "." + name + ".pairsum-";
}

void remove_abandoned_temporaries(const std::string& target) {
  namespace fs = std::filesystem;
  const std::string prefix = hidden_beside(target) + kTemporary;
  std::error_code error;
  for (fs::directory_iterator entry(directory_of(target), error), end; entry != end;
       entry.increment(error)) {
    const std::string& name = entry->path().native();
    if (!name.starts_with(prefix)) continue;
    const Descriptor file = Descriptor::inspect(name);
    if (file.is_open() && !file.is_locked_by_another()) unlink(name.c_str());
  }
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) throw InputError("cannot write a file whose name is empty");
  struct stat status {};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) refuse(path_, errno);
  if (exists && S_ISDIR(status.st_mode)) refuse(path_, EISDIR);
  if (exists && access(path_.c_str(), W_OK) != 0) refuse(path_, errno);
  if (!exists || S_ISREG(status.st_mode)) target_ = follow_links(path_);
  if (target_.empty() && !exists) refuse(path_, ENOENT);
  if (target_.empty()) return;  // Opening a FIFO would wait for its reader.
  if (!open()) refuse(path_, errno);
  discard();
}

AtomicFile::~AtomicFile() { discard(); }

bool AtomicFile::open() {
  if (target_.empty()) {
    // Opened anew, a redirected stdout would have two positions that overwrite each other.
    file_.reset(is_standard_output(path_) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    return file_.is_open();
  }
  struct stat old {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  // A file without a name vanishes even after SIGKILL. NFS and some others do not offer one.
  file_.reset(::open(directory_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (!file_.is_open() || access(link_to(file_.get()).c_str(), F_OK) != 0) {
    discard();
    std::string name = temporary_beside(target_);
    file_.reset(::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (!file_.is_open()) return false;
    temporary_ = std::move(name);
  }
  file_.lock();
  if (replaces) {  // Best effort: the group may be foreign, and the file system without modes.
    [[maybe_unused]] const int ignored = fchown(file_.get(), static_cast<uid_t>(-1), old.st_gid);
    fchmod(file_.get(), mode);
  }
  return true;
}

void AtomicFile::begin_version() {
  if (file_.is_open()) return;
  if (!target_.empty()) remove_abandoned_temporaries(target_);
  if (!open()) fail();
}

void AtomicFile::write(const void* data, std::size_t bytes) {
  begin_version();
  const char* next = static_cast<const char*>(data);
  while (bytes > 0) {
    const ssize_t written = ::write(file_.get(), next, bytes);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail();
    next += written;
    bytes -= static_cast<std::size_t>(written);
  }
}

std::string AtomicFile::share() {
  if (target_.empty()) return {};
  begin_version();
  if (temporary_.empty()) {
    std::string name = temporary_beside(target_);
    const std::string link = link_to(file_.get());
    if (linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
    temporary_ = std::move(name);
  }
  return temporary_;
}

void AtomicFile::prepare() {
  begin_version();
  if (target_.empty()) return;
  if (fsync(file_.get()) != 0 && errno != EINVAL) fail();
  share();
  // NFS reports failed writes at any close. The lock must outlast the temporary's name.
  if (close(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)) != 0) fail();
}

void AtomicFile::commit() {
  prepare();
  if (target_.empty()) {
    discard();
    return;
  }
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
  file_.reset();
  sync_directory(directory_of(target_));
}

void AtomicFile::discard() noexcept {
  file_.reset();
  if (!temporary_.empty()) unlink(temporary_.c_str());
  temporary_.clear();
}

void AtomicFile::fail() {
  const int code = errno;
  discard();
  throw Error(cannot_write(path_, code) + (target_.empty() ? "" : kUntouched));
}

void FilePart::write(std::string_view bytes, std::size_t offset) const {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(shared.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw Error(cannot_write(path, errno) + kUntouched);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void FilePart::finish() const {
  if (fsync(shared.get()) != 0 && errno != EINVAL)
    throw Error(cannot_write(path, errno) + kUntouched);
}

}  // namespace pairsum
