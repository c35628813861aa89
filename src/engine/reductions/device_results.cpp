#include "engine/reductions/device_results.hpp"

#include "engine/pass.hpp"
#include "engine/reductions/device_results_steps.hpp"
#include "engine/runtime/staging.hpp"

namespace pairsum::engine {

void DeviceResults::run(const UnitList& units, Pace& pace) {
  ListSchedule schedule(points_, pace, units);
  run_pass(job_, points_, schedule, *this);
}

std::vector<std::span<std::int64_t>> DeviceResults::parts() const {
  if (width_ > 0) return {};
  std::vector<std::span<std::int64_t>> parts{
      {reinterpret_cast<std::int64_t*>(values_.data()), values_.size()}, integers_};
  std::erase_if(parts, [](std::span<std::int64_t> part) { return part.empty(); });
  return parts;
}

std::vector<HeldPart> DeviceResults::held_parts() const {
  if (width_ == 0) return {};
  return {{Lines::by_item(values_.data(), width_), width_, true},
          {Lines::by_item(integers_.data(), width_), width_, true}};
}

void DeviceResults::start(const std::optional<Partial>& /*saved*/) {
  const Stopwatch watch;
  if (!values_.empty()) runtime_.device->zero(values_.data(), std::ssize(values_) * 8);
  if (!integers_.empty()) runtime_.device->zero(integers_.data(), std::ssize(integers_) * 8);
  prepare();
  job_.report.timings.preparing += watch.seconds();
}

Entry DeviceResults::finish() {
  Device& device = *runtime_.device;
  Stopwatch watch;
  device.wait();  // A process alone has not waited for a short product until now.
  job_.computing_seconds += watch.lap();
  computed_ = true;
  Entry entry{.name = name_};
  if (job_.journal && width_ > 0) {
    entry.values.resize(on_first_rank(runtime_, all_of(0)).size());
    entry.integers.resize(entry.values.size());
    held_parts()[0].save(runtime_, points_.targets(), entry.values.data());
    held_parts()[1].save(runtime_, points_.targets(), entry.integers.data());
  } else if (job_.journal && runtime_.ranks->rank() == 0) {
    entry.values = download<double>(device, values_.data(), std::ssize(values_));
    entry.integers = download<std::int64_t>(device, integers_.data(), std::ssize(integers_));
  }
  job_.report.timings.reduction += watch.seconds();
  return entry;
}

void DeviceResults::deliver(const Entry& entry) {
  if (computed_) return;
  if (width_ > 0) {
    held_parts()[0].restore(runtime_, points_.targets(), entry.values.data());
    return held_parts()[1].restore(runtime_, points_.targets(), entry.integers.data());
  }
  upload(*runtime_.device, values_.data(), entry.values);
  upload(*runtime_.device, integers_.data(), entry.integers);
}

void refuse_unless_finite(const Runtime& runtime, const double* values, Index count, Index lines,
                          Index stride) {
  Device& device = *runtime.device;
  const Buffer found = zeroed<std::uint64_t>(device, 1);
  run(device, FindNotFinite{values, count, lines, stride, data_of<std::uint64_t>(found)});
  const auto here = download<std::int64_t>(device, found.get(), 1)[0];
  if (greatest_of(runtime, here, "checking the result") != 0) refuse_overflow(runtime);
}

void copy_out(const Runtime& runtime, const void* from, Index words, void* to, Memory memory) {
  if (to == nullptr || to == from) return;
  // Fresh pages cost more than the copy, unless all cores share that work.
  constexpr Index kLine = 1 << 17;
  const Index lines = needs_transfer(*runtime.device, memory) ? words / kLine : 0;
  const auto* values = static_cast<const double*>(from);
  auto* room = static_cast<double*>(to);
  if (lines > 0) Staging(runtime).fetch(values, lines, kLine, room, kLine);
  runtime.device->copy(room + lines * kLine, values + lines * kLine, (words - lines * kLine) * 8);
  runtime.device->wait();
}

}  // namespace pairsum::engine
