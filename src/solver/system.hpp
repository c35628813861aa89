// The matrix A = K + ridge·I of one solve: its products, in either precision, and its entries.
//
// Each rank holds a share of every vector, in whole *blocks* of the engine's positions. The blocks
// depend on the number of points alone, and so do the bits of whatever is computed block by block.
#pragma once

#include <memory>

#include "engine/points/prepared_points.hpp"
#include "solver/dense/dense.hpp"
#include "solver/entries_steps.hpp"
#include "solver/vectors.hpp"

namespace pairsum::solver {

/// The options of a job that leaves the checkpoint to another.
Options for_products(Options options, Precision precision);

/// Collective. It loads the libraries.
std::unique_ptr<Dense> open_dense(const engine::Runtime& runtime);

/// Every call that is not `const` is collective.
class System {
 public:
  /// Ignores the options' checkpoint. The points must outlive it.
  System(const Context& context, const MatrixView& points, double ridge, Index columns,
         const Options& options);
  ~System();

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const engine::Runtime& runtime() const { return *engine::Runtime::of(context_); }
  [[nodiscard]] Device& device() const { return *runtime().device; }
  [[nodiscard]] const engine::Engine& engine() const { return engine_; }
  [[nodiscard]] Index size() const { return engine_.points(); }
  [[nodiscard]] Index dim() const { return engine_.dim(); }
  [[nodiscard]] Index columns() const { return algebra_.shape().columns; }
  [[nodiscard]] const engine::PointSet& layout() const { return layout_; }
  /// The positions of this rank's share, and the size of the largest share.
  [[nodiscard]] Range held() const { return layout_.held; }
  [[nodiscard]] Index most_rows() const { return layout_.most_places(); }
  [[nodiscard]] double ridge() const { return ridge_; }
  [[nodiscard]] KernelEntries entries() const { return {engine_.prepared().formula, dim()}; }

  engine::Job& job() { return job_; }
  VectorAlgebra& algebra() { return algebra_; }
  /// The first call loads the libraries.
  Dense& dense();
  Vectors vectors() { return {runtime(), layout_, columns()}; }
  /// For the vectors from now on.
  void set_columns(Index columns);
  /// Uninitialised, on the device.
  Buffer reals(Index count);

  /// Row-major on the device, in the units of `entries`, for positions that all ranks ask for.
  Buffer points_at(const std::vector<Row>& positions);
  /// The same for each rank's own list, on the device or on the host.
  Buffer own_points_at(const Row* positions, Index count);
  Buffer own_points_at(const std::vector<Row>& positions);

  /// For searches among the points.
  [[nodiscard]] Options search_options() const {
    return {.distribution = sources().sharded ? Distribution::sharded : options_.distribution,
            .memory_limit = options_.memory_limit,
            .should_stop = options_.should_stop};
  }

  /// What products need on each rank, in both precisions.
  [[nodiscard]] Index product_bytes() const;
  /// y = A·x
  void apply(const Vectors& x, Vectors& y);

  /// Whether the options and the size let iterations use float32 products.
  [[nodiscard]] bool may_use_float32() const;
  /// Returns false if float32 cannot hold the points or the bandwidth.
  [[nodiscard]] bool prepare_float32();
  void apply_in_float32(const Vectors& x, Vectors& y);
  void release_float32();

 private:
  struct Float32;
  /// It takes and fills vectors of the engine's own places.
  using Product = std::function<void(const Vectors& weights, Vectors& sums)>;

  [[nodiscard]] const engine::PointSet& sources() const { return engine_.prepared().sources(); }
  [[nodiscard]] Buffer in_units(Buffer points, Index count) const;
  void multiply(const Vectors& x, Vectors& y, const Product& product);

  Context context_;
  MatrixView points_;
  double ridge_;
  Options options_;
  engine::Job job_;
  engine::Engine engine_;
  engine::PointSet layout_;
  VectorAlgebra algebra_;
  std::unique_ptr<Dense> dense_;
  std::unique_ptr<Float32> float32_;
};

}  // namespace pairsum::solver
