#include "solver/exact_sums.hpp"

#include <cmath>

namespace pairsum::solver {

ExactSums::ExactSums(const engine::Runtime& runtime, Index rows, Index columns)
    : runtime_(runtime),
      rows_(rows),
      columns_(columns),
      limbs_(engine::allocate_together(runtime, rows * columns * 16, "the preconditioner")),
      exponents_(engine::allocate<Index>(*runtime.device, columns)) {}

void ExactSums::start(const std::vector<double>& bounds) {
  std::vector<Index> exponents(bounds.size());
  for (std::size_t c = 0; c < bounds.size(); ++c) {
    if (bounds[c] > 0 && std::isfinite(bounds[c])) exponents[c] = 60 - std::ilogb(bounds[c]);
  }
  engine::upload(*runtime_.device, exponents_.get(), exponents);
  runtime_.device->zero(limbs_.get(), rows_ * columns_ * 16);
}

ScaledSums ExactSums::for_step() const {
  return {{data_of<std::int64_t>(limbs_), rows_}, columns_, data_of<Index>(exponents_)};
}

void ExactSums::add(const double* terms) {
  engine::run(*runtime_.device, AddTerms{for_step(), terms});
}

void ExactSums::merge() {
  runtime_.collectives->allreduce(data_of<std::int64_t>(limbs_), rows_ * columns_ * 2,
                                  "preconditioning");
}

void ExactSums::read(double* values) const {
  engine::run(*runtime_.device, ReadSums{for_step(), values});
}

}  // namespace pairsum::solver
