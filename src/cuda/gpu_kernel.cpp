#include "cuda/gpu_kernel.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "core/metric.hpp"
#include "cuda/choice.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/method.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cuda {
namespace {

/// Kernels hold positions in 32 bits, with room for padding.
constexpr Index kMostPositions = 2'000'000'000;

template <class T>
Tiles<T> tiles_of(Family family, const Geometry& geometry) {
  if (family == Family::direct) return direct_tiles<T>();
  if (family == Family::portable) return portable_tiles<T>(geometry);
  if constexpr (sizeof(T) == 4) {
    return geometry.dim <= kShortDim ? gram_f32_flat_tiles(geometry)
                                     : gram_f32_long_tiles(geometry);
  } else {
    return gram_f64_tiles(geometry);
  }
}

template <class T>
WideProduct<T> wide_product() {
  if constexpr (sizeof(T) == 4) {
    return wide_f32_product();
  } else {
    return wide_f64_product();
  }
}

template <class T>
class GpuKernel final : public Kernel {
 public:
  GpuKernel(const Geometry& geometry, const Queue& queue)
      : geometry_(geometry),
        queue_(queue),
        choice_(choose(geometry, queue.compute_capability)),
        tiles_(tiles_of<T>(choice_.family, geometry)),
        centre_memory_(queue.stream),
        narrow_(choice_.family == Family::portable ? portable_method(tiles_, geometry, queue)
                                                   : fused_method(tiles_, geometry, queue)) {
    if (choice_.ring) ring_ = fused_method(ring_tiles<T>(geometry), geometry, queue);
    if constexpr (sizeof(T) == 4) {
      if (choice_.tall_from > 0)
        tall_ = fused_method(gram_f32_tall_tiles(geometry), geometry, queue);
    }
    if (choice_.wide_from > 0) wide_ = wide_method(tiles_, wide_product<T>(), geometry, queue);
  }

  [[nodiscard]] std::string name(Index total_count) const override {
    return std::string(family_name(choice_.family)) + (is_wide(total_count) ? "-wide" : "");
  }
  [[nodiscard]] bool cancels() const override { return choice_.family != Family::direct; }
  [[nodiscard]] Index packed_bytes() const override { return tiles_.packed_bytes; }
  [[nodiscard]] Index workspace_bytes(Index count, Index total_count) const override {
    return method(total_count).workspace_bytes(count);
  }

  void pack(const Points& points) override {
    if (tiles_.packed_bytes == 0) return;
    if (centre_ == nullptr) centre_ = centre_memory_.upload<double>(geometry_.centre);
    const Packing<T> packing{.exact = static_cast<const T*>(points.exact),
                             .packed = static_cast<std::byte*>(points.packed),
                             .centre = centre_,
                             .dim = static_cast<int>(geometry_.dim),
                             .packed_bytes = tiles_.packed_bytes,
                             .scale = tiles_.scale,
                             .budget = square_budget(geometry_.formula, geometry_.precision),
                             .rounding = tiles_.rounding};
    start(tiles_.pack, packing, queue_, ceil_div(points.positions.size(), kPanel));
  }

  void multiply(const Product& product, std::span<const Task> tasks) override {
    if (tasks.empty()) return;
    Launch<T> launch{};
    launch.rows = side_of(product.rows);
    launch.columns = side_of(product.columns);
    launch.dim = static_cast<int>(geometry_.dim);
    launch.packed_bytes = tiles_.packed_bytes;
    launch.gram_factor = static_cast<T>(-2 / (tiles_.scale * tiles_.scale));
    launch.formula = geometry_.formula.as<T>();
    launch.one_euclidean_column = launch.formula.root && !launch.formula.decays &&
                                  product.total_count == 1 && product.labels == nullptr;
    launch.weights = static_cast<const T*>(product.weights);
    launch.weight_stride = product.weight_stride;
    launch.count = static_cast<int>(product.count);
    launch.sums = product.sums;
    launch.labels = product.labels;
    launch.first_label = static_cast<int>(product.first_label);
    // A tile meets about one label, however many there are.
    (product.labels != nullptr ? fused(1) : method(product.total_count))
        .multiply(launch, product, tasks);
  }

 private:
  [[nodiscard]] bool is_wide(Index total_count) const {
    return wide_ && total_count >= choice_.wide_from;
  }

  [[nodiscard]] Method<T>& method(Index total_count) const {
    if (is_wide(total_count)) return *wide_;
    if (ring_ && total_count == 1) return *ring_;
    return fused(total_count);
  }

  [[nodiscard]] Method<T>& fused(Index total_count) const {
    return tall_ && total_count >= choice_.tall_from ? *tall_ : *narrow_;
  }

  [[nodiscard]] Side<T> side_of(const Points& points) const {
    const Index panel = points.positions.begin / kPanel;
    return {static_cast<const T*>(points.exact) - panel * geometry_.dim * kPanel,
            static_cast<const std::byte*>(points.packed) - panel * tiles_.packed_bytes};
  }

  Geometry geometry_;
  Queue queue_;
  Choice choice_;
  Tiles<T> tiles_;
  Workspace centre_memory_;
  const double* centre_ = nullptr;
  std::unique_ptr<Method<T>> narrow_;
  std::unique_ptr<Method<T>> ring_;
  std::unique_ptr<Method<T>> tall_;
  std::unique_ptr<Method<T>> wide_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Geometry& geometry, const Queue& queue) {
  if (geometry.positions > kMostPositions || geometry.dim > kMostPositions) {
    throw InputError(
        fmt::format("the GPU back end takes at most {} points or features; "
                    "split the problem",
                    kMostPositions));
  }
  if (geometry.precision == Precision::f32)
    return std::make_unique<GpuKernel<float>>(geometry, queue);
  return std::make_unique<GpuKernel<double>>(geometry, queue);
}

}  // namespace pairsum::cuda
