#include "core/metric.hpp"

#include <array>
#include <cmath>
#include <string>

#include "pairsum/error.hpp"

namespace pairsum {
namespace {

struct Definition {
  std::string_view name;
  Formula<double> formula;  // for a bandwidth of 1
};

// In the order of `Metric`.
const std::array<Definition, 8>& definitions() {
  static const std::array<Definition, 8> table{{
      {"euclidean", {.root = true}},
      {"sqeuclidean", {}},
      {"cosine", {}},
      {"manhattan", {.manhattan = true}},
      {"gaussian", {.decays = true, .rate = 0.5}},
      {"laplacian", {.root = true, .decays = true, .rate = 1}},
      {"matern32", {.root = true, .decays = true, .rate = std::sqrt(3.0), .linear = 1}},
      {"matern52",
       {.root = true, .decays = true, .rate = std::sqrt(5.0), .linear = 1, .quadratic = 1.0 / 3}},
  }};
  return table;
}

const Definition& definition(Metric metric) {
  return definitions().at(static_cast<std::size_t>(metric));
}

}  // namespace

std::string_view metric_name(Metric metric) { return definition(metric).name; }

Metric parse_metric(std::string_view name) {
  std::string known;
  for (std::size_t i = 0; i < definitions().size(); ++i) {
    if (definitions()[i].name == name) return static_cast<Metric>(i);
    known.append(i == 0 ? "" : ", ").append(definitions()[i].name);
  }
  throw InputError("unknown metric '" + std::string(name) + "'; choose one of " + known);
}

bool is_kernel(Metric metric) { return definition(metric).formula.decays; }

Formula<double> formula_of(Metric metric, double bandwidth) {
  Formula<double> formula = definition(metric).formula;
  if (formula.decays) formula.rate /= formula.root ? bandwidth : bandwidth * bandwidth;
  return formula;
}

}  // namespace pairsum
