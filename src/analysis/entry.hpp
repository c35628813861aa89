// The frame around every public statistic.
#pragma once

#include <type_traits>

#include "engine/tools.hpp"

namespace pairsum::analysis {

/// Returns `work(team)`. If that fails on one rank, it fails on all.
template <class Work>
auto with_team(const Context& context, const Work& work) {
  engine::Team& team = *engine::Team::of(context);
  std::invoke_result_t<Work, engine::Team&> result;
  engine::enter(team, [&] { result = work(team); });
  return result;
}

}  // namespace pairsum::analysis
