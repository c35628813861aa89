#include "solver/vectors.hpp"

#include <cmath>

namespace pairsum::solver {

VectorAlgebra::VectorAlgebra(const engine::Runtime& runtime, const engine::PointSet& layout,
                             Index columns)
    : runtime_(runtime), layout_(layout), shape_{layout.held.size(), columns, layout.places()} {
  set_columns(columns);
}

void VectorAlgebra::set_columns(Index columns) {
  shape_.columns = columns;
  mixes_ = engine::allocate<Mix>(*runtime_.device, columns);
  runs_ = engine::allocate<double>(*runtime_.device, 2 * columns * shape_.stride / kPanel);
}

void VectorAlgebra::mix_columns(const std::vector<Mix>& mixes, const Vectors& x, const Vectors& y) {
  engine::upload(*runtime_.device, mixes_.get(), mixes);
  engine::run(*runtime_.device, MixVectors{shape_, data_of<Mix>(mixes_), x.data(), y.data()});
}

std::vector<double> VectorAlgebra::reduce(const double* x, const double* y) {
  using Kind = ReduceRuns::Kind;
  const ReduceRuns panels{shape_, kPanel, y != nullptr ? Kind::dot : Kind::largest,
                          x,      y,      data_of<double>(runs_)};
  const ReduceRuns blocks{{panels.runs(), shape_.columns, panels.runs()},
                          layout_.block / kPanel,
                          y != nullptr ? Kind::sum : Kind::largest,
                          panels.results,
                          nullptr,
                          panels.results + panels.indices()};
  engine::run(*runtime_.device, panels);
  engine::run(*runtime_.device, blocks);
  const auto own = engine::download<double>(*runtime_.device, blocks.results, blocks.indices());
  const Index all = ceil_div(layout_.count, layout_.block);
  std::vector<double> parts(shape_.columns * all);
  for (Index i = 0; i < blocks.indices(); ++i)
    parts[i / blocks.runs() * all + layout_.held.begin / layout_.block + i % blocks.runs()] =
        own[i];
  engine::join_disjoint(runtime_, parts);
  std::vector<double> results(shape_.columns);
  const ReduceRuns whole{
      {all, shape_.columns, all}, all, blocks.kind, parts.data(), nullptr, results.data()};
  run_on_host<ReduceRuns>(&whole, {0, shape_.columns});
  return results;
}

std::vector<double> VectorAlgebra::dots(const Vectors& x, const Vectors& y) {
  return reduce(x.data(), y.data());
}

std::vector<double> VectorAlgebra::norms(const Vectors& x) {
  std::vector<double> results = dots(x, x);
  for (double& result : results) result = std::sqrt(result);
  return results;
}

std::vector<double> VectorAlgebra::largest(const Vectors& x) { return reduce(x.data(), nullptr); }

void combine_shares(const engine::Runtime& runtime, double* values, Index count) {
  runtime.collectives->allreduce(reinterpret_cast<std::int64_t*>(values), count, "preconditioning");
}

double sum_of_logs(const engine::Runtime& runtime, const double* values, Index count, Index stride,
                   std::optional<Index> total) {
  // No logarithm here reaches 64 in size.
  const double scale = std::ldexp(1.0, 55 - std::ilogb(static_cast<double>(total.value_or(count))));
  const Buffer memory = engine::zeroed<std::int64_t>(*runtime.device, 1);
  engine::run(*runtime.device,
              AddLogs{values, count, stride, scale, data_of<std::int64_t>(memory)});
  std::int64_t sum = engine::download<std::int64_t>(*runtime.device, memory.get(), 1)[0];
  if (total) runtime.ranks->allreduce(&sum, 1, comm::Reduce::sum, "preconditioning");
  return static_cast<double>(sum) / scale;
}

}  // namespace pairsum::solver
