#include "cuda/gpu_kernel.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <optional>

#include "cuda/choice.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/method.hpp"
#include "cuda/norm_tables.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cuda {
namespace {

/// Kernels hold positions in 32 bits, with room for padding.
constexpr Index kMostPositions = 2'000'000'000;

template <class T>
Tiles<T> tiles_of(const Choice& choice, const Geometry& geometry) {
  const Family family = choice.family;
  if (geometry.formula.term == Term::arc) return arc_tiles<T>();
  if (family == Family::direct) return direct_tiles<T>();
  if (family == Family::cublas) return cublas_tiles<T>(geometry);
  if constexpr (sizeof(T) == 4) {
    if (choice.screens) return screen_f16_tiles(geometry);
    if (family == Family::mma)
      return geometry.dim <= kShortDim ? mma_f32_short_tiles(geometry)
                                       : mma_f32_long_tiles(geometry);
    return geometry.dim <= kShortDim ? gram_f32_flat_tiles(geometry)
                                     : gram_f32_long_tiles(geometry);
  } else {
    return family == Family::mma ? mma_f64_tiles(geometry) : gram_f64_tiles(geometry);
  }
}

template <class T>
class GpuKernel final : public Kernel {
 public:
  GpuKernel(const Geometry& geometry, const Queue& queue)
      : geometry_(geometry),
        queue_(queue),
        choice_(choose(geometry, queue.card)),
        tiles_(tiles_of<T>(choice_, geometry)),
        centre_memory_(queue),
        stretch_memory_(queue) {
    if (geometry.local_centres && choice_.family != Family::direct)
      tables_.emplace(geometry, tiles_.norm_factor, queue);
  }

  [[nodiscard]] std::string name(Index total_count) const override {
    if (choice_.screens) return "tensor-screen";
    return std::string(family_name(choice_.family)) +
           (route_for(total_count) == Route::wide ? "-wide" : "");
  }
  [[nodiscard]] double suspect_share() const override {
    return (tiles_.rounding + tiles_.usual_loss) / square_budget(geometry_).relative;
  }
  [[nodiscard]] bool screens() const override { return choice_.screens; }
  [[nodiscard]] std::string note() const override { return choice_.note; }
  [[nodiscard]] Index packed_bytes() const override { return tiles_.packed_bytes; }
  [[nodiscard]] Index workspace_bytes(Index count, Index total_count) const override {
    return make_method(route_for(total_count))->workspace_bytes(count) +
           (tables_ ? tables_->bytes() : 0);
  }
  void release_workspace() override {
    method_.reset();
    if (tables_) tables_->release();
  }

  void pack(const Panels& points) override {
    if (tiles_.packed_bytes == 0) return;
    if (tables_) tables_->forget();
    if (!tables_ && centre_ == nullptr) centre_ = centre_memory_.upload<double>(geometry_.centre);
    const Index strip = geometry_.strip;
    const Packing<T> packing{
        .exact = static_cast<const T*>(points.exact),
        .packed = static_cast<std::byte*>(points.packed),
        .centres =
            tables_ ? points.centres + points.positions.begin / strip * geometry_.dim : centre_,
        .strip_panels = static_cast<int>(tables_ ? strip / kPanel : 0),
        .dim = static_cast<int>(geometry_.dim),
        .packed_bytes = tiles_.packed_bytes,
        .scale = tiles_.scale,
        .budget = square_budget(geometry_),
        .rounding = tiles_.rounding,
        .stretches = stretches()};
    start(tiles_.pack, queue_, ceil_div(points.positions.size(), kPanel), packing);
  }

  void multiply(const Product& product, std::span<const Task> tasks) override {
    if (tasks.empty()) return;
    Launch<T> launch{};
    launch.targets = side_of(product.targets);
    launch.sources = side_of(product.sources);
    launch.centres = tables_ ? product.sources.centres : centre_;
    launch.dim = static_cast<int>(geometry_.dim);
    launch.packed_bytes = tiles_.packed_bytes;
    launch.packed_scale = static_cast<T>(tiles_.scale);
    launch.gram_factor = static_cast<T>(-2 / (tiles_.scale * tiles_.scale));
    const SquareBudget budget = square_budget(geometry_);
    launch.square_slack = static_cast<T>(budget.relative * budget.slack);
    launch.formula = geometry_.formula.as<T>();
    launch.stretches = stretches();
    const auto* batch = std::get_if<WeightedSum>(&product.epilogue);
    launch.one_euclidean_column =
        launch.formula.profile == Profile::root && batch != nullptr && batch->total_count == 1;
    const Route route = route_of(product.epilogue);
    if (!method_ || route != route_) {
      method_.reset();  // Only one method holds memory at a time.
      method_ = make_method(route_ = route);
    }
    if (!tables_) return method_->multiply(launch, product.epilogue, tasks);
    std::vector<Region> regions = cut_into_regions(tasks, geometry_.strip, tables_->side());
    // A search has many small launches all over D, which can share the tables of the whole.
    if (std::holds_alternative<CollectNear>(product.epilogue) &&
        tables_->side() >= geometry_.positions) {
      regions[0].targets = product.targets.positions;
      regions[0].sources = product.sources.positions;
    }
    for (const Region& region : regions) {
      tables_->fill(region, product, launch);
      method_->multiply(launch, product.epilogue, region.tasks);
    }
  }

 private:
  enum class Route {
    plain,
    tall,
    several_columns,
    fused_columns,
    few_features,
    few_features_gradient,
    bands,
    wide
  };

  [[nodiscard]] Route route_of(const Epilogue& epilogue) const {
    if (const auto* batch = std::get_if<WeightedSum>(&epilogue))
      return route_for(batch->total_count);
    if (std::holds_alternative<Gradient>(epilogue))
      return choice_.low ? Route::few_features_gradient : Route::plain;
    if (choice_.low && std::holds_alternative<CollectNear>(epilogue)) return Route::bands;
    return tile_route(1);
  }

  [[nodiscard]] Route route_for(Index total_count) const {
    if (choice_.fused_from > 0 && total_count >= choice_.fused_from && total_count <= kFusedColumns)
      return Route::fused_columns;
    if (choice_.wide_from > 0 && total_count >= choice_.wide_from) return Route::wide;
    if (choice_.several_from > 0 && total_count >= choice_.several_from)
      return Route::several_columns;
    if (choice_.few_features && total_count == 1) return Route::few_features;
    return tile_route(total_count);
  }

  /// Among the kernels that take any epilogue.
  [[nodiscard]] Route tile_route(Index total_count) const {
    return choice_.tall_from > 0 && total_count >= choice_.tall_from ? Route::tall : Route::plain;
  }

  /// A method allocates nothing until it multiplies.
  [[nodiscard]] std::unique_ptr<Method<T>> make_method(Route route) const {
    if (route == Route::wide) return wide_method(tiles_, choice_.wide_on_hopper, geometry_, queue_);
    if (route == Route::few_features) {
      return fused_method(few_features_tiles<T>(geometry_), false, geometry_, queue_);
    }
    if (route == Route::few_features_gradient) {
      return fused_method(few_features_gradient_tiles<T>(geometry_), false, geometry_, queue_);
    }
    if (route == Route::bands) {
      // Such a search has very many small tasks, and the host's planning of items is its bound.
      Tiles<T> bands = tiles_;
      bands.rows = kStripUnit;
      return fused_method(bands, false, geometry_, queue_);
    }
    const bool several = route == Route::several_columns;
    if constexpr (sizeof(T) == 4) {
      if (route == Route::fused_columns) return columns_method(geometry_, queue_);
      if (route == Route::tall || (several && choice_.tall_from > 0))
        return fused_method(gram_f32_tall_tiles(geometry_), several, geometry_, queue_);
    }
    return choice_.family == Family::cublas ? cublas_method(tiles_, geometry_, queue_)
                                            : fused_method(tiles_, several, geometry_, queue_);
  }

  const double* stretches() {
    if (stretches_ == nullptr && !geometry_.stretches.empty()) {
      stretches_ = stretch_memory_.upload<double>(geometry_.stretches);
    }
    return stretches_;
  }

  [[nodiscard]] Side<T> side_of(const Panels& points) const {
    const Index panel = points.positions.begin / kPanel;
    const auto* packed = before<std::byte>(points.packed, panel * tiles_.packed_bytes);
    // A packed panel starts with its norms.
    return {before<T>(points.exact, panel * geometry_.dim * kPanel),
            packed,
            {packed, tiles_.packed_bytes, 0}};
  }

  Geometry geometry_;
  Queue queue_;
  Choice choice_;
  Tiles<T> tiles_;
  Workspace centre_memory_;
  const double* centre_ = nullptr;
  Workspace stretch_memory_;
  const double* stretches_ = nullptr;
  std::optional<NormTables<T>> tables_;  ///< With a centre for each strip.
  Route route_ = Route::plain;
  std::unique_ptr<Method<T>> method_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Geometry& geometry, const Queue& queue) {
  if (geometry.positions > kMostPositions || geometry.dim > kMostPositions) {
    throw InputError(
        fmt::format("the GPU back end takes at most {} points or features; "
                    "split the problem",
                    kMostPositions));
  }
  // A screen works in float32, and only its packing reads the exact points.
  if (geometry.precision == Precision::f32 || choose(geometry, queue.card).screens)
    return std::make_unique<GpuKernel<float>>(geometry, queue);
  return std::make_unique<GpuKernel<double>>(geometry, queue);
}

}  // namespace pairsum::cuda
