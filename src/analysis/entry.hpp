// The frame around every public statistic.
#pragma once

#include <type_traits>

#include "engine/engine.hpp"

namespace pairsum::analysis {

/// Returns `work(runtime)`. If that fails on one rank, it fails on all.
template <class Work>
auto with_runtime(const Context& context, const Work& work) {
  engine::Runtime& runtime = *engine::Runtime::of(context);
  std::invoke_result_t<Work, engine::Runtime&> result;
  engine::enter(runtime, [&] { result = work(runtime); });
  return result;
}

}  // namespace pairsum::analysis
