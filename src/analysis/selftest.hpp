// Checks that an allocation works: its binding, its collectives, and products with known results.
#pragma once

#include <string>
#include <vector>

#include "pairsum/context.hpp"
#include "pairsum/options.hpp"

namespace pairsum::analysis {

struct Check {
  std::string name;
  bool passed;
  std::string detail;
};

/// Collective. A check passes only if it does on every rank.
std::vector<Check> selftest(const Context& context, const Options& options);

}  // namespace pairsum::analysis
