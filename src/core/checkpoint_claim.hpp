// A process's right to read, replace and remove a checkpoint file.
#pragma once

#include <memory>
#include <string>

namespace pairsum {

/// While any claim on a file lives, other processes are refused it. The claims of one process share
/// the right, so that a command or an operator can keep it before, between and after its jobs.
class CheckpointClaim {
 public:
  enum class Purpose {
    keep,  ///< Only keeps other processes out.
    job    ///< Also keeps out the other jobs of this process.
  };

  /// Throws `InputError` if `path` cannot be written, or is in use. It waits for some seconds if
  /// the last owner was killed on another host, and removes what that owner left half written.
  CheckpointClaim(const std::string& path, Purpose purpose);
  CheckpointClaim(const CheckpointClaim&) = delete;
  CheckpointClaim& operator=(const CheckpointClaim&) = delete;
  ~CheckpointClaim();

  /// Call it before changing the file. Throws `Error` if another process has taken the file over,
  /// which it may when this one has been suspended or cut off.
  void confirm() const;

 private:
  struct Shared;
  std::string path_;
  Purpose purpose_;
  std::shared_ptr<Shared> shared_;  ///< Null for a device such as /dev/null, which has no owner.
};

}  // namespace pairsum
