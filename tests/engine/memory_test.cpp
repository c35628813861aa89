// What the engine really allocates under a memory limit.
#include "engine/group_sums.hpp"
#include "engine/wrapped_device.hpp"
#include "support/backend.hpp"

namespace pairsum::test {
namespace {

/// Whether it refuses or not, `work` must not allocate beyond its limit.
void expect_peak_within_any_limit(const std::function<void(Index limit)>& work) {
  least_limit([&](Index limit) {
    const WrappedDevice<MeteredDevice> meter;
    try {
      work(limit);
    } catch (const InputError&) {
      EXPECT_LE(meter->peak, limit);
      throw;
    }
    EXPECT_LE(meter->peak, limit);
  });
}

Inputs with_zero_vector(Index count, Index dim) {
  Inputs inputs{make_points(Data::uniform, count, dim)};
  for (Index feature = 0; feature < dim; ++feature) inputs.points(count - 100, feature) = 0;
  return inputs;
}

// A zero vector adds a feature. In low rank the points are most of the memory.
TEST(Memory, AZeroVectorNeedsNoSecondCopyOfThePoints) {
  const Inputs inputs = with_zero_vector(5001, 30);
  for (const Distribution distribution : {Distribution::replicated, Distribution::sharded}) {
    Options options{.metric = Metric::cosine, .distribution = distribution};
    const Result unlimited = multiply(world(), inputs, options);
    expect_accurate(unlimited, inputs, options);
    expect_peak_within_any_limit([&](Index limit) {
      options.memory_limit = limit;
      expect_same_bits(unlimited, multiply(world(), inputs, options));
    });
  }
}

// At these sizes one more feature takes a kernel that packs the points.
TEST(Memory, AZeroVectorsKernelIsForeseen) {
  const Inputs inputs = with_zero_vector(100'000, on_gpu() ? 7 : 11);
  std::vector<std::int32_t> groups(inputs.points.rows);
  groups.back() = 1;
  expect_peak_within_any_limit([&](Index limit) {
    engine::Job job(world(),
                    {.metric = Metric::cosine,
                     .precision = on_gpu() ? Precision::f32 : Precision::f64,
                     .memory_limit = limit},
                    "groups", {});
    const engine::Engine engine(
        job, {.points = inputs.points.view(), .groups = from_first_rank(world(), groups)});
  });
}

}  // namespace
}  // namespace pairsum::test
