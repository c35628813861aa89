// Small conveniences over a team's device and group.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "core/steps.hpp"
#include "core/stopwatch.hpp"
#include "engine/team.hpp"

namespace pairsum::engine {

template <class Function>
void run(Device& device, const Function& step) {
  if (step.indices() > 0) device.run(Step{step}, step.indices());
}

/// Runs the step on the host's cores, whatever the back end.
void convert_on_host(const Team& team, ConvertRows step);

/// Whether the device cannot read this matrix where it lies.
inline bool needs_transfer(const Device& device, Memory memory) {
  return memory == Memory::host && !device.is_host();
}

template <class T>
Buffer allocate(Device& device, Index count) {
  return device.allocate(std::max<Index>(count, 1) * static_cast<Index>(sizeof(T)));
}

template <class T>
Buffer zeroed(Device& device, Index count) {
  Buffer buffer = allocate<T>(device, count);
  device.zero(buffer.get(), count * static_cast<Index>(sizeof(T)));
  return buffer;
}

template <class T>
void upload(Device& device, void* to, const std::vector<T>& values) {
  device.copy(to, values.data(), std::ssize(values) * static_cast<Index>(sizeof(T)));
  device.wait();
}

template <class T>
Buffer upload(Device& device, const std::vector<T>& values) {
  Buffer buffer = allocate<T>(device, std::ssize(values));
  upload(device, buffer.get(), values);
  return buffer;
}

template <class T>
std::vector<T> download(Device& device, const void* from, Index count) {
  std::vector<T> values(count);
  device.copy(values.data(), from, count * static_cast<Index>(sizeof(T)));
  device.wait();
  return values;
}

/// Every entry to the engine runs through this.
void enter(const Team& team, const std::function<void()>& work);

/// Collective: every rank throws an `InputError` with rank 0's message.
[[noreturn]] void refuse(const Team& team, const std::string& message);

/// Collective: the greatest and the least of the ranks' values.
Index greatest_of(const Team& team, Index value, std::string_view what);
Index least_of(const Team& team, Index value, std::string_view what);

/// Collective: whether every rank passed the same value.
bool all_equal(const Team& team, std::int64_t value, std::string_view what);

/// The message for data that changed on its way to a device.
std::string corruption_message(const std::string& data);

/// Collective: refuses a result that is too large for a double.
[[noreturn]] void refuse_overflow(const Team& team);

/// Collective: if any rank fails to allocate, all refuse.
Buffer allocate_together(const Team& team, Index bytes, const std::string& purpose);

/// Whether `Precision::automatic` means f32 for points of this type.
constexpr bool is_narrow(ElementType type) {
  return type == ElementType::f32 || type == ElementType::f16 || type == ElementType::bf16;
}

/// Throws an `InputError` unless the view is a matrix with elements.
void check_view(const MatrixView& view, const std::string& role);

/// What messages call a matrix.
inline const std::string& name_of(const MatrixView& view, const std::string& role) {
  return view.name.empty() ? role : view.name;
}

/// The message for an element that is not finite in the working precision.
std::string bad_value_message(const Team& team, const MatrixView& view, const std::string& role,
                              Index row, Index column);

/// A checksum of some rows' values, whatever their type and layout.
std::int64_t checksum_of(const Team& team, const MatrixView& view, Range rows);

/// The value of a total, in units of the first limb.
long double value_of(const Total& total);

/// Such as "1.5 GiB".
std::string describe_bytes(Index bytes);

}  // namespace pairsum::engine
