// The sparse preconditioner: Gᵀ·G, with Vecchia's factor G. A rank holds the rows of its share
// of the points, and borrows the values at their neighbours from the others.
#include "engine/shares/halo.hpp"
#include "solver/exact_sums.hpp"
#include "solver/neighbour_rows.hpp"
#include "solver/preconditioner.hpp"
#include "solver/sparse_steps.hpp"

namespace pairsum::solver {
namespace {

class SparseInverse final : public ApproximateInverse {
 public:
  SparseInverse(System& system, Index neighbours)
      : ApproximateInverse(system),
        neighbours_(neighbours),
        held_(system.held()),
        rows_(neighbour_rows(system, neighbours, {0, system.size()}, engine::numbers_in(held_))),
        halo_(system.runtime(), system.layout().shares,
              {{rows_.pattern.get(), held_.size() * (neighbours + 1)}}),
        places_(held_.size() + halo_.borrowed()) {
    engine::run(system.device(), PlacePattern{factor(), halo_.places()});
    make_room();
  }

  [[nodiscard]] Index size() const override { return neighbours_; }

  void make_room() override {
    between_ = system_.reals(held_.size() * system_.columns());
    largest_ = system_.reals(system_.columns());
    values_ = system_.reals(places_ * system_.columns());
    sums_.emplace(system_.runtime(), places_, system_.columns());
  }

  void apply(const Vectors& r, Vectors& z) override {
    Device& device = system_.device();
    const Index columns = system_.columns();
    device.zero(largest_.get(), columns * 8);
    const Lines own = Lines::by_line(r.data(), r.stride());
    engine::run(device, MoveItems{own, values(), held_.size(), columns});
    halo_.fetch(own, values().from(held_.size()), columns);
    engine::run(device, ApplyFactor{factor(), columns, data_of<double>(values_), places_,
                                    data_of<double>(between_), data_of<std::uint64_t>(largest_)});
    auto largest = engine::download<std::int64_t>(device, largest_.get(), columns);
    system_.runtime().ranks->allreduce(largest.data(), columns, comm::Reduce::max,
                                       "preconditioning");
    std::vector<double> bounds(columns);
    for (Index c = 0; c < columns; ++c) {
      bounds[c] = from_bits(largest[c]) * static_cast<double>(system_.size());
    }
    transpose(bounds, z);
  }

  void draw(Vectors& z) override {
    engine::run(system_.device(),
                DrawSigns{data_of<double>(between_), held_, z.columns(), held_.size()});
    // The least ridge of a row keeps its entries below 2²⁴.
    transpose(std::vector(z.columns(), 0x1p24 * static_cast<double>(system_.size())), z);
  }

  double log_determinant() override {
    const double* const diagonal = data_of<double>(rows_.values) + neighbours_;
    return 2 *
           sum_of_logs(system_.runtime(), diagonal, held_.size(), neighbours_ + 1, system_.size());
  }

 private:
  /// z = Gᵀ·`between_`, with the bounds of `ExactSums`.
  void transpose(const std::vector<double>& bounds, Vectors& z) {
    sums_->start(bounds);
    engine::run(system_.device(),
                ApplyTranspose{factor(), data_of<double>(between_), sums_->for_step()});
    const Lines limbs = Lines::by_line(sums_->for_step().sums.limbs, places_);
    halo_.give_back(limbs.from(held_.size()), limbs, 2 * z.columns(), MoveItems::Way::add);
    sums_->read(data_of<double>(values_));
    engine::run(system_.device(), MoveItems{values(), Lines::by_line(z.data(), z.stride()),
                                            held_.size(), z.columns()});
  }

  [[nodiscard]] Lines values() const { return Lines::by_line(data_of<double>(values_), places_); }

  [[nodiscard]] SparseRows factor() const {
    return {data_of<Row>(rows_.pattern), data_of<double>(rows_.values), held_.size(),
            neighbours_ + 1};
  }

  Index neighbours_;
  Range held_;
  NeighbourRows rows_;
  engine::Halo halo_;
  Index places_;    ///< The held rows, and those that are borrowed.
  Buffer values_;   ///< For those.
  Buffer between_;  ///< G·r, for the held rows.
  Buffer largest_;
  std::optional<ExactSums> sums_;
};

}  // namespace

std::unique_ptr<ApproximateInverse> sparse_inverse(System& system, Index neighbours) {
  return std::make_unique<SparseInverse>(system, neighbours);
}

Index sparse_bytes(const System& system, Index neighbours) {
  const Index rows = system.most_rows();
  // At worst, every neighbour is borrowed.
  const Index places = std::min(system.size(), rows * (neighbours + 1));
  return rows * (12 * (neighbours + 1) + 8 * system.columns()) +
         places * (8 + 24 * system.columns()) + neighbour_scratch_bytes(system, neighbours);
}

}  // namespace pairsum::solver
