// A file whose holder is the only one, among the processes of all hosts that see it.
//
// The kernel's locks alone cannot give that: a cluster's file system may lack them, keep them
// within one host, or keep those of a dead host for ever. So the file names its holder, who writes
// a new count into it every second. A later process that finds the file
//   - gives way if the count still changes after a third of `patience_seconds`;
//   - takes it at once if it names this host, and the kernel's lock is gone;
//   - takes it if it stays unchanged for `patience_seconds`, unless a process of this host still
//     has the kernel's lock.
// A holder that was only suspended can therefore lose the file, which `is_held` then tells it.
#pragma once

#include <future>
#include <memory>
#include <string>
#include <thread>

#include "core/descriptor.hpp"

namespace pairsum {

class LockFile {
 public:
  struct Attempt {
    std::unique_ptr<LockFile> lock{};  ///< Null if a live process holds it.
    std::string holder{};              ///< That process, as in "process 12 on n1".
    bool was_abandoned = false;        ///< An earlier holder died without removing the file.
  };

  /// Throws `InputError` if the file can neither be made nor read.
  static Attempt take(const std::string& path, double patience_seconds);

  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  /// Removes the file, if it is still held.
  ~LockFile();

  [[nodiscard]] bool is_held() const;

 private:
  LockFile(std::string path, int descriptor);

  std::string path_;
  Descriptor file_;
  std::string signature_;  ///< All but the count. Empty if the disk was too full for it.
  std::promise<void> released_;
  std::thread counter_;
};

}  // namespace pairsum
