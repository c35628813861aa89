// The low-rank preconditioner. Blocked, randomly pivoted Cholesky gives K ≈ F·Fᵀ. A tall-skinny QR
// of F over √shift·I gives Q for F's rows, and then (F·Fᵀ + shift·I)⁻¹ = (I - Q·Qᵀ) / shift.
//
// The QR is by Cholesky: the blocks' Gram matrices are added exactly, and R is the factor of their
// sum. Its error, ε·‖K‖ beside the shift, is also that of applying any Q, so Householder's slower
// reflections would gain nothing.
//
// A rank keeps the blocks of rows that it has room for, and computes the others again whenever it
// needs them. That takes the same steps, and so gives the same bits.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/synthetic.hpp"
#include "engine/far_field/far_field.hpp"
#include "pairsum/error.hpp"
#include "solver/exact_sums.hpp"
#include "solver/low_rank_steps.hpp"
#include "solver/preconditioner.hpp"

namespace pairsum::solver {
namespace {

constexpr Index kPivotsAtOnce = 256;

/// It keeps a block of nearly dependent pivots positive definite, and F·Fᵀ below K.
constexpr double kJitter = 1e-11;

/// Of the fullest rank.
Index blocks_held(const System& system) {
  return ceil_div(system.most_rows(), system.layout().block);
}

Index bytes_with(const System& system, Index rank, Index slots) {
  return 8 * (system.layout().block * slots * rank + system.most_rows() * (system.dim() + 1) +
              rank * (4 * rank + 3 * system.columns() + system.dim()));
}

/// The blocks that it stores at a time. It leaves some of the room to the products.
Index slots_for(const System& system, Index rank, Index room) {
  const Index left = (room - bytes_with(system, rank, 0)) / 4 * 3;
  return std::clamp<Index>(left / (8 * system.layout().block * rank), 1, blocks_held(system));
}

/// The columns that one batch of pivots adds.
struct Pivots {
  Range columns{};
  Buffer points{};
  Buffer memory{};

  /// The Cholesky factor of what the earlier columns leave of K between the pivots.
  [[nodiscard]] Matrix corner() const {
    return {data_of<double>(memory), columns.size(), columns.size()};
  }
  /// Of the earlier columns.
  [[nodiscard]] Matrix rows() const {
    return {corner().data + columns.size() * columns.size(), columns.size(), columns.begin};
  }
};

class LowRankInverse final : public LowRank {
 public:
  LowRankInverse(System& system, Index most_rank, bool fixed, Index room)
      : LowRank(system),
        device_(system.device()),
        dense_(system.dense()),
        most_rank_(most_rank),
        block_rows_(system.layout().block),
        blocks_(ceil_div(system.held().size(), block_rows_)),
        slots_(std::min(blocks_, slots_for(system, most_rank, room))),
        factor_(system.reals(slots_ * block_rows_ * most_rank)),
        points_(system.own_points_at(engine::numbers_in(system.held()))) {
    const double trace_left = factorise(fixed);
    if (slots_ < blocks_) fit_more_blocks();
    // What F·Fᵀ leaves of the diagonal acts as a ridge too, which matters most for a rough kernel.
    orthogonalise(system.ridge() + trace_left / static_cast<double>(system.size()));
    make_room();
  }

  [[nodiscard]] Index size() const override { return rank_; }

  void make_room() override {
    projection_ = system_.reals(rank_ * system_.columns());
    sums_.emplace(system_.runtime(), rank_, system_.columns());
  }

  Matrix project(const Vectors& r) override {
    const Matrix projection{data_of<double>(projection_), rank_, r.columns()};
    const Matrix from{r.data(), system_.held().size(), r.columns(), r.stride()};
    sums_->start(system_.algebra().norms(r));  // No column of Q is longer than 1.
    for (Index b = 0; b < blocks_; ++b) {
      dense_.multiply(1, block(b), Use::transposed, from.with_rows(rows_of(b)), Use::plain, 0,
                      projection);
      sums_->add(projection.data);
    }
    sums_->merge();
    sums_->read(projection.data);
    return projection;
  }

  void apply(const Vectors& r, Vectors& z) override {
    system_.algebra().mix({.add = 1, .keep = 0}, r, z);
    add_columns(-1, project(r), Use::plain, z);
  }

  void copy_columns(Index first, Vectors& z) override {
    const Index count = std::min(z.columns(), rank_ - first);
    device_.zero(z.data(), z.columns() * z.stride() * 8);
    for (Index b = 0; b < blocks_; ++b) {
      const Matrix part = block(b).with_columns({first, first + count});
      engine::run(device_, CopyMatrix{part.data, 1, part.stride, part.rows, count,
                                      z.data() + rows_of(b).begin, z.stride()});
    }
  }

  /// Q over √shift·R⁻¹ has orthonormal columns. These are the top rows of signs less their
  /// projection onto those.
  void draw(Vectors& z) override {
    ApproximateInverse::draw(z);
    add_columns(-1, project(z), Use::plain, z);
    const Matrix signs{data_of<double>(projection_), z.columns(), rank_};
    engine::run(device_, DrawSigns{signs.data, {0, signs.rows}, rank_, signs.stride, z.columns()});
    dense_.divide(signs, {data_of<double>(triangle_), rank_, rank_});
    add_columns(-std::sqrt(shift_), signs, Use::transposed, z);
  }

  double log_determinant() override {
    return static_cast<double>(rank_) * std::log(shift_) -
           2 * sum_of_logs(system_.runtime(), data_of<double>(triangle_), rank_, rank_ + 1);
  }

 private:
  /// z += factor·Q·weights
  void add_columns(double factor, const Matrix& weights, Use use, Vectors& z) const {
    const Matrix to{z.data(), system_.held().size(), z.columns(), z.stride()};
    for (Index b = 0; b < blocks_; ++b) {
      dense_.multiply(factor, block(b), Use::plain, weights, use, 1, to.with_rows(rows_of(b)));
    }
  }

  /// Blocks and their rows count from the start of this rank's share.
  [[nodiscard]] Range rows_of(Index b) const {
    return run_of(b, block_rows_, system_.held().size());
  }

  /// The blocks that stay in their slots. The others take turns in the last.
  [[nodiscard]] Index kept() const { return slots_ == blocks_ ? slots_ : slots_ - 1; }

  /// Once the rank is known, the slots need be no wider.
  void fit_more_blocks() {
    slots_ = std::min(blocks_, slots_ * most_rank_ / rank_);
    most_rank_ = rank_;
    for (Index b = 0; b < kept(); ++b) {
      for (const Pivots& pivots : batches_) add_pivots(b, block(b), pivots);
      device_.wait();
      system_.runtime().ranks->pulse("preconditioning");
    }
  }

  /// With the columns that it has so far.
  [[nodiscard]] Matrix block(Index b) const {
    const Index slot = std::min(b, slots_ - 1);
    const Matrix rows{data_of<double>(factor_) + slot * block_rows_ * most_rank_, rows_of(b).size(),
                      rank_, block_rows_};
    if (b < kept()) return rows;
    for (const Pivots& pivots : batches_) add_pivots(b, rows, pivots);
    if (is_orthogonal_) dense_.divide(rows, {data_of<double>(triangle_), rank_, rank_});
    device_.wait();
    system_.runtime().ranks->pulse("preconditioning");
    return rows;
  }

  /// K - F·Fᵀ, between the pivots and some points with these `rows` of F.
  void fill_rest(const double* points, const Matrix& rows, const Pivots& pivots,
                 const Matrix& rest) const {
    engine::run(device_,
                FillEntries{system_.entries(), points, rest.rows, data_of<double>(pivots.points),
                            rest.columns, rest.data, rest.stride});
    if (rows.columns == 0) return;
    dense_.multiply(-1, rows, Use::plain, pivots.rows(), Use::transposed, 1, rest);
  }

  void add_pivots(Index b, const Matrix& rows, const Pivots& pivots) const {
    const Matrix fresh = rows.with_columns(pivots.columns);
    fill_rest(data_of<double>(points_) + rows_of(b).begin * system_.dim(),
              rows.with_columns({0, pivots.columns.begin}), pivots, fresh);
    dense_.divide(fresh, pivots.corner());
  }

  /// Draws points in proportion to what is left of their diagonal: the least of exponential
  /// variables with those rates.
  [[nodiscard]] std::vector<Row> draw_pivots(const std::vector<double>& explained,
                                             std::vector<bool>& taken, Index count) const {
    const Range held = system_.held();
    struct Key {
      double value;
      Index position;
    };
    const auto keep_least = [&](std::vector<Key>& keys) {
      const auto end = keys.begin() + std::min(count, std::ssize(keys));
      std::ranges::partial_sort(keys, end, {},
                                [](Key key) { return std::pair(key.value, key.position); });
      keys.erase(end, keys.end());
    };
    std::vector<Key> keys;
    keys.reserve(explained.size());
    for (Index i = 0; i < held.size(); ++i) {
      if (taken[i]) continue;
      const auto word = static_cast<double>(random_word(rank_, system_.layout().order[i]) >> 11);
      keys.push_back(
          {-std::log((word + 0.5) * 0x1p-53) / std::max(1 - explained[i], 1e-16), held.begin + i});
    }
    keep_least(keys);
    keys = engine::concatenated(system_.runtime(), keys);
    keep_least(keys);
    std::vector<Row> pivots;
    for (const auto [value, position] : keys) {
      pivots.push_back(static_cast<Row>(position));
      if (position >= held.begin && position < held.end) taken[position - held.begin] = true;
    }
    return pivots;
  }

  [[nodiscard]] bool factor_everywhere(const Matrix& matrix) const {
    const bool definite = dense_.factor(matrix.data, matrix.rows, 1);
    return engine::least_of(system_.runtime(), definite ? 1 : 0, "preconditioning") != 0;
  }

  /// Appends a column for each pivot, and adds its squares to `explained`, which is the diagonal of
  /// F·Fᵀ. It returns false, and does neither, if rounding has made the rest of K indefinite.
  bool extend(const std::vector<Row>& positions, double* explained) {
    const Index count = std::ssize(positions);
    const Buffer listed = engine::upload(device_, positions);
    Pivots pivots{{rank_, rank_ + count},
                  system_.points_at(positions),
                  system_.reals(count * (count + rank_))};
    if (rank_ > 0) {
      device_.zero(pivots.rows().data, count * rank_ * 8);
      for (Index b = 0; b < blocks_; ++b) {
        engine::run(
            device_,
            GatherPivotRows{block(b).data, engine::operator+(rows_of(b), system_.held().begin),
                            block_rows_, data_of<Row>(listed), count, rank_, pivots.rows().data});
      }
      combine_shares(system_.runtime(), pivots.rows().data, count * rank_);
    }
    fill_rest(data_of<double>(pivots.points), pivots.rows(), pivots, pivots.corner());
    engine::run(device_, AddToDiagonal{pivots.corner().data, count, kJitter});
    if (!factor_everywhere(pivots.corner())) return false;
    for (Index b = 0; b < blocks_; ++b) {
      const Matrix rows = block(b);
      add_pivots(b, rows, pivots);
      engine::run(device_, AddRowSquares{rows.with_columns(pivots.columns).data, rows.rows, count,
                                         rows.stride, explained + rows_of(b).begin});
      system_.runtime().ranks->pulse("preconditioning");
    }
    device_.wait();
    rank_ += count;
    batches_.push_back(std::move(pivots));
    return true;
  }

  /// What a pivot takes from the trace is about the eigenvalue that it removes. Beside the ridge,
  /// that says roughly how many products further pivots would save.
  [[nodiscard]] bool more_would_pay(double trace_per_pivot) const {
    auto entries = static_cast<double>(system_.size());  // In a row of a product.
    if (engine::FarField::is_worth_trying(system_.engine().prepared())) {
      entries = std::min(entries, 400 * std::pow(45, system_.dim() - 1));
    }
    const double cost_in_products = 6.0 * static_cast<double>(rank_ * kPivotsAtOnce) /
                                    (entries * static_cast<double>(system_.dim() + 40));
    return trace_per_pivot > cost_in_products * std::max(system_.ridge(), kJitter);
  }

  /// Returns the trace of K - F·Fᵀ.
  double factorise(bool fixed) {
    const Index size = system_.held().size();
    const Buffer diagonal = engine::zeroed<double>(device_, size);
    std::vector<double> explained(size);
    std::vector<bool> taken(size);
    auto trace = static_cast<double>(system_.size());
    while (rank_ < most_rank_) {
      system_.job().poll();
      const Index count = std::min(kPivotsAtOnce, most_rank_ - rank_);
      if (!extend(draw_pivots(explained, taken, count), data_of<double>(diagonal))) break;
      explained = engine::download<double>(device_, diagonal.get(), size);
      std::vector<double> left{0};
      engine::in_turns(system_.runtime(), left, [&] {
        for (const double part : explained) left[0] += std::max(1 - part, 0.0);
      });
      const double before = std::exchange(trace, left[0]);
      const double gain = std::min(trace, (before - trace) / static_cast<double>(count));
      if (!fixed && !more_would_pay(gain)) break;
    }
    if (rank_ == 0) throw Error("the low-rank preconditioner broke down; run 'pairsum selftest'");
    return trace;
  }

  /// Replaces F by Q.
  void orthogonalise(double shift) {
    const auto trace = static_cast<double>(system_.size());  // Of K, so at least that of FᵀF.
    triangle_ = system_.reals(rank_ * rank_);
    const Matrix square{data_of<double>(triangle_), rank_, rank_};
    ExactSums gram(system_.runtime(), rank_ * rank_, 1);
    gram.start({trace});
    device_.zero(square.data, rank_ * rank_ * 8);
    for (Index b = 0; b < blocks_; ++b) {
      dense_.gram(block(b), square);
      gram.add(square.data);
      system_.runtime().ranks->pulse("preconditioning");
    }
    gram.merge();
    system_.job().poll();
    // A shift below the rounding of K's largest eigenvalue would leave I - Q·Qᵀ indefinite.
    for (shift_ = std::max(shift, 0x1p-48 * trace);; shift_ *= 64) {
      gram.read(square.data);
      engine::run(device_, AddToDiagonal{square.data, rank_, shift_});
      if (factor_everywhere(square)) break;
      if (shift_ > trace) throw Error("the tall-skinny QR broke down; run 'pairsum selftest'");
    }
    for (Index b = 0; b < kept(); ++b) {
      dense_.divide(block(b), square);
      system_.runtime().ranks->pulse("preconditioning");
    }
    device_.wait();
    is_orthogonal_ = true;
  }

  Device& device_;
  Dense& dense_;
  Index most_rank_;
  Index rank_ = 0;
  Index block_rows_;
  Index blocks_;  ///< Of this rank.
  Index slots_;
  Buffer factor_;  ///< [slot][column][row]
  Buffer points_;
  std::vector<Pivots> batches_;
  bool is_orthogonal_ = false;
  Buffer triangle_;  ///< Rᵀ
  double shift_ = 0;
  Buffer projection_;
  std::optional<ExactSums> sums_;
};

}  // namespace

std::unique_ptr<LowRank> low_rank_inverse(System& system, Index rank, bool fixed, Index room) {
  return std::make_unique<LowRankInverse>(system, rank, fixed, room);
}

Index low_rank_bytes(const System& system, Index rank, Index room) {
  return bytes_with(system, rank, slots_for(system, rank, room));
}

}  // namespace pairsum::solver
