#include "core/checkpoint_claim.hpp"

#include <fmt/format.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>

#include "core/atomic_file.hpp"
#include "core/lock_file.hpp"
#include "pairsum/error.hpp"

namespace pairsum {
namespace {

/// How long an owner on another host may stay silent, as behind a busy file server.
constexpr double kPatienceSeconds = 15;

[[noreturn]] void refuse(const std::string& path, const std::string& holder) {
  throw InputError(
      fmt::format("the checkpoint {} is in use by another job ({}). Wait until that job has ended, "
                  "or give each job a checkpoint of its own",
                  path, holder));
}

}  // namespace

struct CheckpointClaim::Shared {
  std::string target{};  ///< The checkpoint's one name, without links.
  std::atomic<bool> has_job = false;
  std::mutex mutex{};  // Guards the lock.
  std::unique_ptr<LockFile> lock{};

  static std::shared_ptr<Shared> of(const std::string& target) {
    static std::mutex all_mutex;
    static std::map<std::string, std::weak_ptr<Shared>> all;
    const std::lock_guard guard(all_mutex);
    std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Shared> shared = all[target].lock();
    if (!shared) {
      all[target] = shared = std::make_shared<Shared>();
      shared->target = target;
    }
    return shared;
  }

  [[nodiscard]] std::string lock_path() const { return hidden_beside(target) + "lock"; }

  /// Returns who else holds the file, or nothing if this process now does.
  std::string take() {
    LockFile::Attempt attempt = LockFile::take(lock_path(), kPatienceSeconds);
    if (!attempt.lock) return attempt.holder;
    lock = std::move(attempt.lock);
    if (attempt.was_abandoned) remove_abandoned_temporaries(target);
    return {};
  }
};

CheckpointClaim::CheckpointClaim(const std::string& path, Purpose purpose)
    : path_(path), purpose_(purpose) {
  const std::string target = AtomicFile(path).target();
  if (target.empty()) return;
  shared_ = Shared::of(std::filesystem::weakly_canonical(std::filesystem::absolute(target)));
  const std::lock_guard guard(shared_->mutex);
  if (!shared_->lock) {
    if (const std::string holder = shared_->take(); !holder.empty()) refuse(path, holder);
  }
  if (purpose == Purpose::job && shared_->has_job.exchange(true)) refuse(path, "in this process");
}

CheckpointClaim::~CheckpointClaim() {
  if (shared_ && purpose_ == Purpose::job) shared_->has_job = false;
}

void CheckpointClaim::confirm() const {
  if (!shared_) return;
  const std::lock_guard guard(shared_->mutex);
  if (shared_->lock->is_held()) return;
  // A lock file that was only deleted is made again.
  std::error_code ignored;
  if (!std::filesystem::exists(shared_->lock_path(), ignored) && shared_->take().empty()) return;
  throw Error(
      fmt::format("another job has taken over {} while this one was suspended or cut off", path_));
}

}  // namespace pairsum
