#include "core/metric.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "core/remedy.hpp"
#include "pairsum/error.hpp"

namespace pairsum {
namespace {

// In the order of `Metric`, and then `kDotProduct`.
const std::array<MetricRecord, 9>& definitions() {
  constexpr Profile kMatern = Profile::decay_of_root;
  static const std::array<MetricRecord, 9> table{{
      {"euclidean", {.profile = Profile::root}},
      {"sqeuclidean", {}},
      {"cosine", {}, Transform::unit_length, -1},  // Half the squared distance of unit vectors.
      {"manhattan", {.term = Term::absolute}},
      {"gaussian", {.profile = Profile::decay_of_sum, .rate = 0.5}},
      {"laplacian", {.profile = kMatern, .rate = 1}},
      {"matern32", {.profile = kMatern, .rate = std::sqrt(3.0), .linear = 1}},
      {"matern52", {.profile = kMatern, .rate = std::sqrt(5.0), .linear = 1, .quadratic = 1.0 / 3}},
      {"dot", {}, Transform::lift},
  }};
  return table;
}

}  // namespace

const MetricRecord& record_of(Metric metric) {
  return definitions().at(static_cast<std::size_t>(metric));
}

const MetricRecord& record_of(const Options& options, bool searches) {
  static const auto on_sphere = [] {
    auto records = definitions();
    for (MetricRecord& record : records) record.transform = Transform::sphere;
    return records;
  }();
  static const MetricRecord great_circle{"euclidean", {.term = Term::arc}, Transform::sphere};
  if (options.coordinates != Coordinates::latlon) return record_of(options.metric);
  if (options.metric == Metric::euclidean && !searches) return great_circle;
  return on_sphere.at(static_cast<std::size_t>(options.metric));
}

std::string metric_names(bool kernels) {
  std::string names;
  for (const MetricRecord& record : definitions()) {
    if (record.transform == Transform::lift) continue;
    if (record.formula.decays() == kernels) names.append(", ").append(record.name);
  }
  return names.replace(names.rfind(", "), 2, " or ").substr(2);
}

Metric parse_metric(std::string_view name) {
  std::string known;
  for (std::size_t i = 0; i < definitions().size(); ++i) {
    if (definitions()[i].name == name) return static_cast<Metric>(i);
    known.append(i == 0 ? "" : ", ").append(definitions()[i].name);
  }
  if (name == "rbf") known += "; the RBF kernel is gaussian, with a bandwidth of 1/sqrt(2*gamma)";
  if (name == "haversine")
    known += "; great circles are euclidean with " + option_text("coordinates", "latlon");
  if (name == "exponential")
    known += "; the exponential kernel exp(-distance/bandwidth) is laplacian";
  throw InputError("unknown metric '" + std::string(name) + "'; choose one of " + known);
}

Formula<double> formula_of(Metric metric, double bandwidth) {
  Formula<double> formula = record_of(metric).formula;
  if (formula.decays()) formula.rate /= formula.takes_root() ? bandwidth : bandwidth * bandwidth;
  return formula;
}

double slope_at_zero(const Formula<double>& kernel) {
  if (!kernel.takes_root()) return -kernel.rate;
  return kernel.linear == 1 ? kernel.rate * kernel.rate * (kernel.quadratic - 0.5) : -INFINITY;
}

Derivative derivative_of(const Formula<double>& formula, double largest_entry) {
  if (formula.term == Term::absolute) return {{.constant = largest_entry}, 1 / largest_entry};
  if (formula.profile == Profile::sum) return {{.constant = 1}, 2};
  if (!formula.decays()) return {{.inverse = largest_entry}, 1 / largest_entry};
  const double rate = formula.rate;
  if (!formula.takes_root()) return {{.constant = std::sqrt(rate)}, -2 * std::sqrt(rate)};
  return {{1 - formula.linear, rate * (formula.linear - 2 * formula.quadratic),
           rate * formula.quadratic},
          -rate};
}

double reach_of(const Formula<double>& kernel, double log, bool with_slope) {
  // This falls towards the argument at which the bound equals e^log, and never passes it.
  double a = 2 * std::max(-log, 0.0) + 20;
  for (int step = 0; step < 4 && std::isfinite(a); ++step) {
    const double polynomial = 1 + a * (kernel.linear + a * kernel.quadratic);
    a = std::max(std::log(polynomial * (with_slope ? 1 + a : 1)) - log, 0.0);
  }
  return kernel.takes_root() ? a / kernel.rate : std::sqrt(a / kernel.rate);
}

}  // namespace pairsum
