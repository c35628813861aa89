// What the engine really allocates under a memory limit.
#include <algorithm>
#include <memory>

#include "engine/wrapped_device.hpp"

namespace pairsum::test {
namespace {

struct MeteredDevice final : DeviceWrapper {
  using DeviceWrapper::DeviceWrapper;

  Buffer allocate(Index bytes) override {
    Buffer real = DeviceWrapper::allocate(bytes);
    used += bytes;
    peak = std::max(peak, used);
    return {real.release(), [this, bytes, free_real = real.get_deleter()](std::byte* memory) {
              used -= bytes;
              free_real(memory);
            }};
  }

  Index used = 0;
  Index peak = 0;
};

TEST(Memory, AZeroVectorUnderCosineStaysWithinTheLimit) {
  Inputs inputs{make_points(Data::uniform, 20'001, 30)};
  for (Index feature = 0; feature < 30; ++feature) inputs.points(19'000, feature) = 0;
  for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
    Options options{.metric = Metric::cosine, .distribution = distribution};
    const Result unlimited = multiply(world(), inputs, options);
    expect_accurate(unlimited, inputs, options);
    options.memory_limit = least_limit([&](Index limit) {
      options.memory_limit = limit;
      multiply(world(), inputs, options);
    });
    const WrappedDevice<MeteredDevice> meter;
    expect_same_bits(unlimited, multiply(world(), inputs, options));
    EXPECT_LE(meter->peak, options.memory_limit);
  }
}

}  // namespace
}  // namespace pairsum::test
