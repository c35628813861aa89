#include "engine/reductions/device_results.hpp"

#include "engine/pass.hpp"
#include "engine/runtime/staging.hpp"

namespace pairsum::engine {

void DeviceResults::run(const UnitList& units, Pace& pace) {
  ListSchedule schedule(points_, pace, units);
  run_pass(job_, points_, schedule, *this);
}

std::vector<StatePart> DeviceResults::parts() const {
  std::vector<StatePart> parts;
  if (values_) parts.push_back(part_of(*values_));
  if (integers_) parts.push_back(part_of(*integers_));
  return parts;
}

void DeviceResults::start(const std::optional<Partial>& /*saved*/) {
  const Stopwatch watch;
  for (const StatePart& part : parts())
    runtime_.device->zero(part.words.data(), std::ssize(part.words) * 8);
  prepare();
  job_.report.timings.preparing += watch.seconds();
}

void DeviceResults::finish() {
  const Stopwatch watch;
  runtime_.device->wait();  // A process alone has not waited for a short product until now.
  job_.computing_seconds += watch.seconds();
}

Entry DeviceResults::entry() const {
  Entry entry{.name = name_};
  if (values_) parts().front().save(runtime_, entry.values);
  if (integers_) parts().back().save(runtime_, entry.integers);
  return entry;
}

bool DeviceResults::restore(Entry entry) {
  if (entry.values.size() != all_of(values_) || entry.integers.size() != all_of(integers_))
    return false;
  if (values_) parts().front().restore(runtime_, entry.values, true);
  if (integers_) parts().back().restore(runtime_, entry.integers, true);
  return true;
}

void refuse_unless_finite(const Runtime& runtime, const double* values, Index count, Index lines,
                          Index stride) {
  Device& device = *runtime.device;
  const Buffer found = zeroed<std::uint64_t>(device, 1);
  const MatrixView view{values, ElementType::f64, count, lines, 8, stride * 8};
  run(device, FindUnfit{Elements(view), count, lines, false, data_of<std::uint64_t>(found)});
  const Index here = download<std::uint64_t>(device, found.get(), 1)[0] != 0 ? 1 : 0;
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
