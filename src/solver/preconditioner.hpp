// Approximate inverses of A. Each rank has the rows of its share of the vectors. Every function
// here that takes a `System&` is collective.
#pragma once

#include <limits>
#include <memory>

#include "pairsum/solve.hpp"
#include "solver/system.hpp"

namespace pairsum::solver {

/// A matrix B ≈ A⁻¹, up to a positive factor. This one is the identity. Calls are collective.
class ApproximateInverse {
 public:
  explicit ApproximateInverse(System& system) : system_(system) {}
  virtual ~ApproximateInverse() = default;

  /// Its rank, or its number of neighbours.
  [[nodiscard]] virtual Index size() const { return 0; }
  /// For the system's columns, after they have changed.
  virtual void make_room() {}
  /// z = B·r
  virtual void apply(const Vectors& r, Vectors& z) {
    system_.algebra().mix({.add = 1, .keep = 0}, r, z);
  }
  /// Seeded random columns with the covariance B.
  virtual void draw(Vectors& z) {
    engine::run(system_.device(), DrawSigns{z.data(), system_.held(), z.columns(), z.stride()});
  }
  virtual double log_determinant() { return 0; }

 protected:
  System& system_;
};

/// B = I - Q·Qᵀ, where the columns of Q span those of a low-rank factor of K.
class LowRank : public ApproximateInverse {
 public:
  using ApproximateInverse::ApproximateInverse;

  /// Qᵀ·r, until the next call.
  virtual Matrix project(const Vectors& r) = 0;
  /// The columns of Q from this one on, and then zeros.
  virtual void copy_columns(Index first, Vectors& z) = 0;
};

inline constexpr Index kAmpleRoom = std::numeric_limits<Index>::max();

/// Unless the rank is `fixed`, it ends where more would cost more than it saves. The bytes of
/// `room` change only its speed.
std::unique_ptr<LowRank> low_rank_inverse(System& system, Index rank, bool fixed,
                                          Index room = kAmpleRoom);
std::unique_ptr<ApproximateInverse> sparse_inverse(System& system, Index neighbours);

/// What each takes on the fullest rank. The first may be more than the room.
Index low_rank_bytes(const System& system, Index rank, Index room = kAmpleRoom);
Index sparse_bytes(const System& system, Index neighbours);

struct Choice {
  Preconditioner kind = Preconditioner::none;
  Index size = 0;
};

/// Fills in what the options leave open, from the problem alone.
Choice choose_preconditioner(System& system, const SolveOptions& options);

}  // namespace pairsum::solver
