// Which row of the labels or of alpha belongs to which point.
#pragma once

#include <optional>

#include "io/format.hpp"
#include "io/select.hpp"

namespace pairsum::io {

/// Checks that `input` has a row for each point. Returns each point's row, if names show that the
/// rows are in another order. Refuses if they show that, but do not give every point a row.
std::optional<Indices> pair_rows(const Input& points, const Input& input, Pairing pairing,
                                 Notes& notes);

}  // namespace pairsum::io
