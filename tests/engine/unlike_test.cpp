// Ranks whose devices differ must still make the same collective calls.
#include <memory>
#include <utility>

#include "engine/harness.hpp"

namespace pairsum::test {
namespace {

/// As on a rank with more threads.
struct HungryKernel final : Kernel {
  explicit HungryKernel(std::unique_ptr<Kernel> wrapped) : real(std::move(wrapped)) {}

  [[nodiscard]] std::string name(Index total) const override { return real->name(total); }
  [[nodiscard]] bool cancels() const override { return real->cancels(); }
  [[nodiscard]] Index packed_bytes() const override { return real->packed_bytes(); }
  [[nodiscard]] Index workspace_bytes(Index count, Index total) const override {
    return real->workspace_bytes(count, total) * 2 + 100'000;
  }
  void pack(const Points& points) override { real->pack(points); }
  void multiply(const Product& product, std::span<const Task> tasks) override {
    real->multiply(product, tasks);
  }

  std::unique_ptr<Kernel> real;
};

/// While it lives, the last rank's device takes the direct kernel, and more memory for it.
class OddDevice {
 public:
  OddDevice() : team_(*engine::Team::of(world())), real_(std::move(team_.device)) {
    team_.device = std::make_unique<Odd>(*real_);
  }
  OddDevice(const OddDevice&) = delete;
  OddDevice& operator=(const OddDevice&) = delete;
  ~OddDevice() { team_.device = std::move(real_); }

 private:
  struct Odd final : Device {
    explicit Odd(Device& wrapped) : real(wrapped) {}

    std::unique_ptr<Kernel> make_kernel(const Geometry& geometry) override {
      if (world_rank() + 1 < world_size()) return real.make_kernel(geometry);
      Geometry direct = geometry;
      direct.kernel = "direct";
      return std::make_unique<HungryKernel>(real.make_kernel(direct));
    }
    [[nodiscard]] DeviceInfo info() const override { return real.info(); }
    [[nodiscard]] Index free_bytes() const override { return real.free_bytes(); }
    [[nodiscard]] bool is_host() const override { return real.is_host(); }
    [[nodiscard]] void* stream() const override { return real.stream(); }
    void activate() override { real.activate(); }
    Buffer allocate(Index bytes) override { return real.allocate(bytes); }
    Buffer allocate_pinned(Index bytes) override { return real.allocate_pinned(bytes); }
    void copy(void* to, const void* from, Index bytes) override { real.copy(to, from, bytes); }
    void zero(void* memory, Index bytes) override { real.zero(memory, bytes); }
    void run(const Step& step, Index count) override { real.run(step, count); }
    void wait() override { real.wait(); }

    Device& real;
  };

  engine::Team& team_;
  std::unique_ptr<Device> real_;
};

TEST(UnlikeDevices, ShareOneOrder) {
  const OddDevice odd;
  const Inputs inputs{make_points(Data::clustered, 3000, 12), make_alpha(3000, 1)};
  const Options options{.kernel = gram_kernel()};
  expect_accurate(multiply(world(), inputs, options), inputs, options);
}

TEST(UnlikeDevices, AgreeOnWhatFits) {
  const Table points = make_points(Data::uniform, 700, 20);
  std::vector<std::int32_t> groups(700);
  for (std::size_t i = 0; i < groups.size(); ++i) groups[i] = static_cast<std::int32_t>(i % 60);
  const auto sums = [&](Distribution distribution, Index limit) {
    engine::Job job(world(),
                    {.distribution = distribution, .memory_limit = limit, .kernel = "direct"},
                    "groups", {});
    return engine::Engine(job, {.points = points.view(), .groups = groups}).group_pair_sums(job);
  };
  const std::vector<double> expected = sums(Distribution::replicated, 0);
  const OddDevice odd;
  for (const Distribution distribution : {Distribution::automatic, Distribution::sharded}) {
    least_limit([&](Index limit) { EXPECT_TRUE(same_bits(expected, sums(distribution, limit))); });
  }
}

}  // namespace
}  // namespace pairsum::test
