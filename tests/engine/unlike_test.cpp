// Ranks whose devices differ must still make the same collective calls.
#include <memory>
#include <utility>

#include "engine/group_sums.hpp"
#include "engine/wrapped_device.hpp"

namespace pairsum::test {
namespace {

/// As on a rank with more threads.
struct HungryKernel final : Kernel {
  explicit HungryKernel(std::unique_ptr<Kernel> wrapped) : real(std::move(wrapped)) {}

  [[nodiscard]] std::string name(Index total) const override { return real->name(total); }
  [[nodiscard]] double suspect_share() const override { return real->suspect_share(); }
  [[nodiscard]] Index packed_bytes() const override { return real->packed_bytes(); }
  [[nodiscard]] Index workspace_bytes(Index count, Index total) const override {
    return real->workspace_bytes(count, total) * 2 + 100'000;
  }
  void release_workspace() override { real->release_workspace(); }
  void pack(const Panels& points) override { real->pack(points); }
  void multiply(const Product& product, std::span<const Task> tasks) override {
    real->multiply(product, tasks);
  }

  std::unique_ptr<Kernel> real;
};

/// The last rank's device takes the direct kernel, and more memory for it.
struct OddDevice final : DeviceWrapper {
  using DeviceWrapper::DeviceWrapper;

  std::unique_ptr<Kernel> make_kernel(const Geometry& geometry) override {
    if (world_rank() + 1 < world_size()) return DeviceWrapper::make_kernel(geometry);
    Geometry direct = geometry;
    direct.kernel = "direct";
    return std::make_unique<HungryKernel>(DeviceWrapper::make_kernel(direct));
  }
};

TEST(UnlikeDevices, ShareOneOrder) {
  const WrappedDevice<OddDevice> odd;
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
    engine::Engine driver(job,
                          {.points = points.view(), .groups = from_first_rank(world(), groups)});
    return GroupSums(job, driver).pair_sums();
  };
  const std::vector<double> expected = sums(Distribution::replicated, 0);
  const WrappedDevice<OddDevice> odd;
  for (const Distribution distribution : {Distribution::automatic, Distribution::sharded}) {
    least_limit([&](Index limit) { EXPECT_TRUE(same_bits(expected, sums(distribution, limit))); });
  }
}

}  // namespace
}  // namespace pairsum::test
