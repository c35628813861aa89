// How ranks come to one decision, and fail together.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/atomic_file.hpp"
#include "engine/runtime/runtime.hpp"

namespace pairsum::engine {

/// Every entry to the engine runs through this.
void enter(const Runtime& runtime, const std::function<void()>& work);

/// Enters the context's runtime, and returns `work(runtime)`.
template <class Work>
auto with_runtime(const Context& context, const Work& work) {
  Runtime& runtime = *Runtime::of(context);
  decltype(work(runtime)) result;
  enter(runtime, [&] { result = work(runtime); });
  return result;
}

/// Collective: every rank throws an `InputError` with rank 0's message.
[[noreturn]] void refuse(const Runtime& runtime, const std::string& message);

/// Collective: the greatest and the least of the ranks' values.
Index greatest_of(const Runtime& runtime, Index value, std::string_view what);
Index least_of(const Runtime& runtime, Index value, std::string_view what);

/// Collective: whether every rank passed the same value.
bool all_equal(const Runtime& runtime, std::int64_t value, std::string_view what);

/// Collective. Refuses the call unless all ranks describe their options alike.
void require_same_options(const Runtime& runtime, const std::string& description);

/// Collective: each rank's way into a file that rank 0 has shared under this `name`, or nothing
/// unless all can reach it. Both names count on rank 0.
std::optional<FilePart> open_together(const Runtime& runtime, std::string name, std::string path);

/// The message for data that changed on its way to a device.
std::string corruption_message(const std::string& data);

/// Collective: refuses a result that is too large for a double.
[[noreturn]] void refuse_overflow(const Runtime& runtime);

}  // namespace pairsum::engine
