// What only the CPU back end has: threads, instruction sets and control groups.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "cpu/cpu.hpp"
#include "cpu/memory.hpp"
#include "cpu/simd.hpp"
#include "kernels/suite.hpp"
#include "pairsum/error.hpp"

namespace pairsum::test {
namespace {

TEST(Cpu, SameBitsForAnyThreads) {
  for (const Precision precision : {Precision::f64, Precision::f32}) {
    const Problem problem(precision, {Metric::euclidean, Data::grouped, 30, 1300, 0, 768});
    const Table weights = problem.weights(make_alpha(1300, 5));
    const auto limbs = [&](int threads, bool symmetric) {
      const auto device = cpu::open_device(threads);
      return Runner(*device, problem, "auto").multiply(weights, {symmetric});
    };
    for (const bool symmetric : {false, true}) {
      const Limbs expected = limbs(1, symmetric);
      EXPECT_EQ(problem.difference(limbs(2, symmetric), expected), "");
      EXPECT_EQ(problem.difference(limbs(7, symmetric), expected), "");
    }
  }
}

TEST(Cpu, RefusesKernelsThatCannotServe) {
  const auto device = cpu::open_device(1);
  EXPECT_THROW(device->make_kernel({.dim = 3, .kernel = "tensor"}), InputError);
  EXPECT_THROW(
      device->make_kernel({.dim = 3, .formula = {.term = Term::absolute}, .kernel = "gram"}),
      InputError);
}

TEST(Cpu, AllocatesAlignedMemoryOrSaysThatItCannot) {
  const auto device = cpu::open_device(1);
  for (const Index bytes : {0, 1, 1000, 10'000'000}) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(device->allocate(bytes).get()) % 256, 0U);
  }
  EXPECT_THROW(device->allocate(Index{1} << 60), Error);
}

class InstructionSets : public KernelSuite {};

// The conformance tests take the best instruction set; this takes each of the others.
TEST_P(InstructionSets, AllKeepThePromise) {
  if (on_gpu()) GTEST_SKIP() << "for the CPU back end";
  std::vector<std::int32_t> labels(400);
  for (std::size_t j = 0; j < labels.size(); ++j) labels[j] = static_cast<std::int32_t>(j / 37);
  const std::vector<Input> inputs{{make_alpha(400, 1)}, {make_alpha(400, 19)}};

  const std::vector<cpu::InstructionSet> sets = cpu::instruction_sets();
  for (int set = 1; set < std::ssize(sets); ++set) {
    device_ = cpu::open_device(2, 1, set);
    for (const Shape& shape : {Shape{Metric::matern52, Data::duplicated, 3, 400, 0, 384},
                               Shape{Metric::euclidean, Data::grouped, 270, 400, 0, 384},
                               Shape{Metric::manhattan, Data::offset, 20, 400}}) {
      check(shape, inputs, {{.symmetric = true}, {true, Grouping::calls, 3}});
      check(shape, {{make_alpha(400, 1), labels}}, {{}});
    }
    EXPECT_NE(device_->info().model, sets[set - 1].name);
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, InstructionSets, testing::Values(Precision::f64, Precision::f32),
                         precision_name);

class HostMemory : public testing::Test {
 protected:
  HostMemory() { write("proc/meminfo", "MemTotal: 900 kB\nMemFree: 1 kB\nMemAvailable: 800 kB"); }
  ~HostMemory() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text << '\n';
  }

  std::filesystem::path root_ = testing::TempDir() + "pairsum-memory-" + std::to_string(getpid());
};

TEST_F(HostMemory, IsTheNodesWithoutALimit) {
  write("proc/self/cgroup", "0::/");
  write("sys/fs/cgroup/memory.max", "max");
  EXPECT_EQ(cpu::host_memory(root_).total, 900 * 1024);
  EXPECT_EQ(cpu::host_memory(root_).available, 800 * 1024);
}

TEST_F(HostMemory, HonoursAnAncestorsLimitAndCountsItsCacheAsFree) {
  write("proc/self/cgroup", "0::/job/step");
  write("sys/fs/cgroup/job/step/memory.max", "max");
  write("sys/fs/cgroup/job/memory.max", "5000");
  write("sys/fs/cgroup/job/memory.current", "3000");
  write("sys/fs/cgroup/job/memory.stat", "anon 2300\ninactive_file 500\nactive_file 200");
  EXPECT_EQ(cpu::host_memory(root_).total, 5000);
  EXPECT_EQ(cpu::host_memory(root_).available, 2700);
}

TEST_F(HostMemory, HonoursVersionOne) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/\n4:memory:/job");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000");
  write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "3000");
  write("sys/fs/cgroup/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 500");
  EXPECT_EQ(cpu::host_memory(root_).available, 2500);
}

}  // namespace
}  // namespace pairsum::test
