// The work of linear cost around a product. Each step is a trivially copyable function object with
// `PAIRSUM_HD void operator()(Index) const`, written once and run by either back end.
#pragma once

#include <variant>

#include "core/portable.hpp"

namespace pairsum {

/// Sets each of an array's words to one value.
struct FillWords {
  std::int64_t* words;
  std::int64_t value;

  PAIRSUM_HD void operator()(Index i) const { words[i] = value; }
};

struct Step {
  std::variant<FillWords> function;
};

}  // namespace pairsum
