#include "engine/reductions/device_results.hpp"

#include "engine/pass.hpp"
#include "engine/reductions/device_results_steps.hpp"
#include "engine/strategies/tiles.hpp"

namespace pairsum::engine {

void DeviceResults::run(std::unique_ptr<Schedule> schedule, Pace& pace) {
  TileStrategy strategy(points_, pace, std::move(schedule));
  points_.describe(job_.report);
  strategy.describe(job_.report, 1);
  run_pass(job_, points_, strategy, *this);
}

std::span<std::int64_t> DeviceResults::state() const {
  return {
      own_state_ ? data_of<std::int64_t>(state_) : reinterpret_cast<std::int64_t*>(results_.data()),
      static_cast<std::size_t>(state_words_)};
}

void DeviceResults::start(const std::optional<Partial>& /*saved*/) {
  const Stopwatch watch;
  if (own_state_) state_ = allocate_together(runtime_, state_words_ * 8, "the sums");
  runtime_.device->zero(state().data(), state_words_ * 8);
  prepare();
  job_.report.timings.preparing += watch.seconds();
}

Entry DeviceResults::finish() {
  Device& device = *runtime_.device;
  Stopwatch watch;
  device.wait();  // A process alone has not waited for a short product until now.
  job_.computing_seconds += watch.lap();
  conclude();
  computed_ = true;
  Entry entry;
  if (job_.journal && runtime_.ranks->rank() == 0) {
    entry.values = download<double>(device, results_.data(), std::ssize(results_));
  }
  device.wait();
  job_.report.timings.reduction += watch.seconds();
  return entry;
}

void DeviceResults::deliver(const Entry& entry) {
  if (!computed_) upload(*runtime_.device, results_.data(), entry.values);
}

void refuse_unless_finite(const Runtime& runtime, const double* values, Index count) {
  Device& device = *runtime.device;
  const Buffer found = zeroed<std::uint64_t>(device, 1);
  run(device, FindNotFinite{values, count, data_of<std::uint64_t>(found)});
  if (download<std::uint64_t>(device, found.get(), 1)[0] != 0) refuse_overflow(runtime);
}

void copy_out(const Runtime& runtime, const void* from, Index words, void* to) {
  constexpr Index kBytesAtOnce = Index{1} << 30;
  for (Index done = 0; to != nullptr && done < words * 8; done += kBytesAtOnce) {
    runtime.device->copy(static_cast<std::byte*>(to) + done,
                         static_cast<const std::byte*>(from) + done,
                         std::min(kBytesAtOnce, words * 8 - done));
    runtime.device->wait();
    runtime.ranks->pulse("fetching the result");
  }
}

}  // namespace pairsum::engine
