// The work of linear cost around a product. Each step is a trivially copyable function object with
// `PAIRSUM_HD void operator()(Index) const`, written once and run by either back end. Its
// `indices()` says how many calls it needs.
#pragma once

#include <variant>

#include "core/portable.hpp"
#include "core/steps/columns.hpp"
#include "core/steps/groups.hpp"
#include "core/steps/low_rank.hpp"
#include "core/steps/points.hpp"

namespace pairsum {

struct Step {
  std::variant<ConvertRows, StoreRows, SurveyPoints, NormalisePoints, ScalePoints, GatherPoints,
               FindNearestPivot, ArrangePoints, MeasureAlpha, ChooseExponents, MakeWeights,
               FinishColumns, KeepLabel, KeepNearestMean, TotalPairs, StripMoments, JoinMeans,
               JoinMoments, ExpandMoments>
      function;
};

}  // namespace pairsum
