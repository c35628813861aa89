// The terms of the log marginal likelihood. With the preconditioner Gᵀ·G and M = G·A·Gᵀ,
// log det A = trace(log M) - log det(Gᵀ·G), and the trace is the mean of uᵀ·log(M)·u over random
// signs u. The better the preconditioner, the less those vary.
//
// To start the iteration from u would need G⁻¹, so it starts from M·u, and u is its solution.
#include <cmath>

#include "engine/schedule/budget.hpp"
#include "solver/process/cholesky.hpp"
#include "solver/process/lanczos.hpp"

namespace pairsum::solver {
namespace {

/// uᵀ·log(T)·u / uᵀ·u, for the Lanczos matrix T and the solution u in its basis. It integrates
/// log(T / c) = ∫ t/(c + t) - t·(T + t)⁻¹ d(log t) by the trapezoidal rule, to about 1e-11.
double mean_log(std::span<const LanczosStep> steps) {
  if (steps.empty()) return NAN;
  std::vector<double> solution(steps.size());
  double gains = 0;
  double norm = 0;
  for (Index j = std::ssize(steps) - 1; j >= 0; --j) {
    gains += steps[j].length * steps[j].square;
    solution[j] = gains / std::sqrt(steps[j].square);
    norm += solution[j] * solution[j];
  }
  constexpr double kSpacing = 0.75;
  const double centre = 1 / steps[0].length;
  double integral = 0;
  for (int node = -60; node <= 60; ++node) {
    const double t = centre * std::exp(kSpacing * node);
    // Elimination in T + t, with no subtraction. Each pivot exceeds that of T by `raise`.
    double raise = t;
    double carried = 0;
    double form = 0;
    for (std::size_t j = 0; j < steps.size(); ++j) {
      const double pivot = 1 / steps[j].length + raise;
      carried += solution[j];
      form += carried * carried / pivot;
      const double fall = j + 1 < steps.size() ? steps[j + 1].square / steps[j].square : 0;
      carried *= std::sqrt(fall) / (steps[j].length * pivot);
      raise = t + fall * raise / (steps[j].length * pivot);
    }
    integral += t / (centre + t) - t * form / norm;
  }
  return std::log(centre) + kSpacing * integral;
}

/// The log-determinant and its standard error.
std::vector<double> estimated_terms(const Process& process) {
  System& system = process.system;
  const auto size = static_cast<double>(system.size());
  process.set_columns(columns_at_once(system.size()) / 2);
  Vectors start = system.vectors();
  {
    Vectors drawn = system.vectors();
    process.inverse.draw(drawn);
    system.apply(drawn, start);
  }
  const auto probes = run_lanczos(process, start, mean_log, 1e-3 / std::sqrt(size), 0);
  const auto count = static_cast<double>(probes.size());
  Estimate mean;
  for (const Estimate& probe : probes) {
    mean.value += probe.value / count;
    mean.change += probe.change / count;
  }
  double variance = mean.change * mean.change;
  for (const Estimate& probe : probes) {
    variance += std::pow(probe.value - mean.value, 2) / (count * (count - 1));
  }
  return {size * mean.value - process.inverse.log_determinant(), size * std::sqrt(variance)};
}

/// The log-determinant, 0, and the squares.
std::vector<double> exact_terms(const Process& process, const Vectors& values) {
  System& system = process.system;
  const Sites sites = process.sites_of(process.points, "points");
  std::vector<Range> cells(sites.size());
  const std::vector<Row> rows = engine::concatenated(system.runtime(), sites.rows);
  for (Index p = 0; p < sites.size(); ++p) cells[rows[p]] = {p, p + 1};
  const Buffer points =
      engine::upload(system.device(), engine::concatenated(system.runtime(), sites.points));
  engine::require_memory(system.runtime(), Cholesky::bytes_for(sites.size()) - process.spare,
                         "the likelihood");
  Cholesky cholesky(system.runtime(), system.dense(), sites.size());
  const bool sound = cholesky.factor(sites.kernel, data_of<double>(points), cells, system.ridge());
  std::vector<double> terms(2 + values.columns());
  terms[0] = sound ? cholesky.log_determinant() : NAN;
  const std::vector<double> white = cholesky.whiten(values.fetch());
  for (Index i = 0; i < std::ssize(white); ++i) {
    terms[2 + i % values.columns()] += white[i] * white[i];
  }
  return terms;
}

}  // namespace

LikelihoodTerms likelihood_terms(const Process& process, const Vectors& values,
                                 const std::vector<double>& squares) {
  const bool exact = is_exact(process.system.size(), process.request);
  const std::vector<double> terms = process.ledger.take(process.system.job(), "likelihood", 0, [&] {
    return exact ? exact_terms(process, values) : estimated_terms(process);
  });
  return {terms[0], terms[1], exact ? std::vector(terms.begin() + 2, terms.end()) : squares};
}

}  // namespace pairsum::solver
