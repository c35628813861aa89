// Who owns a checkpoint, and what a killed owner leaves behind.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "core/atomic_file.hpp"
#include "core/checkpoint_claim.hpp"
#include "core/lock_file.hpp"
#include "support/throws.hpp"

namespace pairsum {
namespace {

namespace fs = std::filesystem;
using test::throws;
using Names = std::set<std::string>;
using enum CheckpointClaim::Purpose;

constexpr double kBrief = 0.1;
constexpr double kEndless = 1e6;

class Claims : public testing::Test {
 protected:
  Claims() { fs::create_directory(folder); }
  ~Claims() override { fs::remove_all(folder); }

  [[nodiscard]] Names names() const {
    Names found;
    for (const auto& entry : fs::directory_iterator(folder)) found.insert(entry.path().filename());
    return found;
  }

  std::string folder = testing::TempDir() + "pairsum-claims-" + std::to_string(getpid());
  std::string path = folder + "/state";
  std::string lock = hidden_beside(path) + "lock";
  std::string temporary = hidden_beside(path) + "new-1";
};

TEST_F(Claims, ALiveHolderKeepsItsLock) {
  LockFile::Attempt first = LockFile::take(lock, kEndless);
  const LockFile::Attempt second = LockFile::take(lock, kBrief);
  EXPECT_EQ(second.lock, nullptr);
  EXPECT_TRUE(second.holder.starts_with("process " + std::to_string(getpid()) + " on "));
  EXPECT_TRUE(first.lock->is_held());
  first.lock.reset();
  EXPECT_EQ(names(), Names{});
}

TEST_F(Claims, AKilledOwnerOnThisHostIsReplacedAtOnceAndCleanedUpAfter) {
  const auto die_while_saving = [&] {
    const CheckpointClaim claim(path, job);
    std::ofstream(temporary) << "half";
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_saving(), testing::KilledBySignal(SIGKILL), "");
  ASSERT_EQ(names().size(), 2);
  fs::copy_file(lock, path);
  EXPECT_TRUE(LockFile::take(path, kEndless).was_abandoned);
  CheckpointClaim(path, job).confirm();
  EXPECT_EQ(names(), Names{});
}

TEST_F(Claims, ASilentHostLosesItsLockEvenIfTheServerKeepsIt) {
  std::ofstream(lock) << "another host\n7\nlocked\n1\n5";
  const Descriptor kept(open(lock.c_str(), O_WRONLY));
  ASSERT_TRUE(kept.lock());
  const LockFile::Attempt attempt = LockFile::take(lock, kBrief);
  EXPECT_TRUE(attempt.lock && attempt.was_abandoned);
}

TEST_F(Claims, ACountThatChangesIsEnoughWithoutTheKernelsLock) {
  std::ofstream(lock) << "another host\n7\n\n1\n";
  const std::jthread holder([&](const std::stop_token& stop) {
    for (int count = 0; !stop.stop_requested(); ++count) {
      std::fstream(lock).seekp(18) << count;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
  EXPECT_EQ(LockFile::take(lock, 3).holder, "process 7 on another host");
}

TEST_F(Claims, AnOwnerThatWasReplacedLeavesTheFilesAlone) {
  std::optional<CheckpointClaim> claim(std::in_place, path, job);
  fs::remove(lock);
  claim->confirm();
  ASSERT_TRUE(fs::remove(lock)) << "a deleted lock file is made again";
  const LockFile::Attempt successor = LockFile::take(lock, kEndless);
  EXPECT_TRUE(throws([&] { claim->confirm(); }, {"taken over", path}));
  claim.reset();
  EXPECT_TRUE(successor.lock->is_held());
}

TEST_F(Claims, OneProcessSharesAFileBetweenKeepersAndOneJob) {
  fs::create_symlink("state", folder + "/link");
  {
    const CheckpointClaim keeper(path, keep);
    for (int product = 0; product < 2; ++product) {
      const CheckpointClaim one(folder + "/link", job);
      EXPECT_TRUE(throws<InputError>([&] { CheckpointClaim(folder + "/./state", job).confirm(); },
                                     {"in use by another job"}));
    }
    EXPECT_EQ(LockFile::take(lock, kBrief).lock, nullptr);
  }
  EXPECT_EQ(names(), Names{"link"});
}

TEST_F(Claims, AnyWritableNameCanBeClaimed) {
  CheckpointClaim(folder + "/" + std::string(255, 'x'), job).confirm();
  CheckpointClaim("/dev/null", job).confirm();
  EXPECT_TRUE(throws<InputError>([&] { CheckpointClaim(folder + "/absent/state", job).confirm(); },
                                 {"create its directory"}));
  EXPECT_EQ(names(), Names{});
}

TEST_F(Claims, AWriterRemovesOnlyTheAbandonedTemporariesOfItsOwnFile) {
  const std::string foreign = hidden_beside(path + "2") + "new-1";
  const std::string in_use = temporary + "2";
  for (const std::string& name : {temporary, foreign, in_use}) std::ofstream(name) << "half";
  const Descriptor writer(open(in_use.c_str(), O_WRONLY));
  ASSERT_TRUE(writer.lock());
  AtomicFile(path).commit();
  EXPECT_EQ(names(), (Names{"state", fs::path(foreign).filename(), fs::path(in_use).filename()}));
}

}  // namespace
}  // namespace pairsum
