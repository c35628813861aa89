#include "cpu/kernel.hpp"

#include <omp.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "cpu/memory.hpp"
#include "cpu/simd.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cpu {
namespace {

/// Below this dimension the Gram form's checks and repairs cost more than its one operation a
/// feature saves over the direct form's two.
constexpr Index kLeastGramDim = 12;

/// With more features than this, the rows of an exact panel evict each other from the first cache.
constexpr Index kMostUnpackedDim = 16;

bool chooses_gram(const Geometry& geometry) {
  const bool squares = geometry.formula.term == Term::square;
  if (geometry.kernel == "auto") return squares && geometry.dim >= kLeastGramDim;
  if (geometry.kernel == "direct") return false;
  if (geometry.kernel != "gram") {
    throw InputError("the CPU back end has no kernel '" + geometry.kernel +
                     "'; choose one of auto, direct, gram");
  }
  if (!squares) {
    throw InputError(
        "the gram kernel cannot compute Manhattan distances or great circles; choose auto or "
        "direct");
  }
  return true;
}

/// Float sums are compensated from chunk to chunk and have exact norms. Double sums are not, and
/// their norms drift as much again.
template <class T>
constexpr double kDrift = sizeof(T) == 4 ? 0x1p-24 : 2 * 0x1p-53;

template <class T>
double gram_rounding(const Geometry& geometry) {
  const Index chunks = sizeof(T) == 4 ? 0 : 2 * (geometry.dim / kChunk);
  // A local norm starts from the rounded norm.
  const auto roundings = static_cast<double>(chunks + (geometry.local_centres ? 7 : 6));
  return roundings * std::numeric_limits<T>::epsilon() / 2 + added_rounding(geometry);
}

template <class T>
Method<T> choose_method(const Geometry& geometry) {
  const bool gram = chooses_gram(geometry);
  Method<T> method{.dim = geometry.dim,
                   .formula = geometry.formula.as<T>(),
                   .gram = gram,
                   .packs = gram || geometry.dim > kMostUnpackedDim,
                   .strip = geometry.strip,
                   .local = gram && geometry.local_centres,
                   .rounding = gram_rounding<T>(geometry),
                   .drift = kDrift<T>,
                   .budget = square_budget(geometry),
                   .stretched = !geometry.stretches.empty(),
                   .stretches = {geometry.stretches.begin(), geometry.stretches.end()}};
  method.stretches.resize(geometry.dim, 1);
  if (gram) method.centre = geometry.centre;
  method.centre.resize(geometry.dim);
  return method;
}

/// Numbers the blocks of a list of tasks, without listing them.
class Blocks {
 public:
  Blocks(std::span<const Task> tasks, Index strip) : tasks_(tasks), side_(std::min(strip, kBlock)) {
    for (const Task& task : tasks) {
      starts_.push_back(size() + ceil_div(task.targets.size(), side_) *
                                     ceil_div(task.sources.size(), side_));
    }
  }

  [[nodiscard]] Index size() const { return starts_.back(); }

  /// Nothing for a block whose mirror image does its work.
  std::optional<Task> operator[](Index number) const {
    const auto start = std::ranges::upper_bound(starts_, number) - 1;
    const Task& task = tasks_[start - starts_.begin()];
    const Index down = ceil_div(task.targets.size(), side_);
    const Index row = (number - *start) % down;
    const Index column = (number - *start) / down;
    if (task.mirror == Mirror::diagonal && row > column) return std::nullopt;
    const bool mirrored = task.mirror == Mirror::diagonal && row < column;
    return Task{part(task.targets, row), part(task.sources, column),
                mirrored ? Mirror::all : task.mirror};
  }

 private:
  [[nodiscard]] Range part(Range range, Index index) const {
    const Index begin = range.begin + index * side_;
    return {begin, std::min(begin + side_, range.end)};
  }

  std::span<const Task> tasks_;
  Index side_;
  std::vector<Index> starts_{0};
};

template <class T>
class BlockKernel final : public Kernel {
 public:
  BlockKernel(const Geometry& geometry, const Routines<T>& routines, int threads)
      : method_(choose_method<T>(geometry)),
        routines_(routines),
        strip_(geometry.strip),
        threads_(threads) {}

  [[nodiscard]] std::string name(Index /*total_count*/) const override {
    return method_.gram ? "gram" : "direct";
  }
  [[nodiscard]] double suspect_share() const override {
    // That is the drift for features of like size.
    const double drift = method_.drift * static_cast<double>(std::min(method_.dim, kChunk)) / 2;
    return method_.gram ? (method_.rounding + drift) / method_.budget.relative : 0;
  }
  [[nodiscard]] Index packed_bytes() const override { return method_.packed_size() * sizeof(T); }
  [[nodiscard]] Index workspace_bytes(Index count, Index /*total_count*/) const override {
    return threads_ * scratch_size(count) * sizeof(T);
  }

  void release_workspace() override {
    reserved_count_ = 0;
    workspace_.reset();
  }

  void pack(const Panels& points) override {
    if (!method_.packs) return;
    const Index panels = ceil_div(points.positions.size(), kPanel);
#pragma omp parallel for schedule(static) num_threads(threads_) if (panels > 1)
    for (Index panel = 0; panel < panels; ++panel) {
      routines_.pack_panel(method_,
                           method_.centre_at(points, points.positions.begin + panel * kPanel),
                           static_cast<const T*>(points.exact) + panel * method_.dim * kPanel,
                           static_cast<T*>(points.packed) + panel * method_.packed_size());
    }
  }

  void multiply(const Product& product, std::span<const Task> tasks) override {
    const auto* batch = std::get_if<WeightedSum>(&product.epilogue);
    reserve(batch != nullptr ? batch->count : 1);
    const Blocks blocks(tasks, strip_);
#pragma omp parallel for schedule(dynamic) num_threads(threads_) if (blocks.size() > 1)
    for (Index number = 0; number < blocks.size(); ++number) {
      if (const auto block = blocks[number]) {
        routines_.multiply_block(method_, product, *block, scratch(omp_get_thread_num()), locks_);
      }
    }
  }

 private:
  static constexpr Index kTileSize = kPanel * kTileStride<T>;

  static Index scratch_size(Index count) { return 2 * (kTileSize + count * kBlock); }

  void reserve(Index count) {
    if (count <= reserved_count_) return;
    release_workspace();
    workspace_ = allocate_aligned(workspace_bytes(count, count));
    reserved_count_ = count;
    // Whole vectors are read past a tile's ragged edge, into sums that nothing uses.
    for (int thread = 0; thread < threads_; ++thread) {
      std::fill_n(scratch(thread).tile, 2 * kTileSize, T{0});
    }
  }

  [[nodiscard]] Scratch<T> scratch(int thread) const {
    T* tiles = data_of<T>(workspace_) + thread * scratch_size(reserved_count_);
    T* sums = tiles + 2 * kTileSize;
    return {tiles, tiles + kTileSize, sums, sums + reserved_count_ * kBlock};
  }

  SumLocks locks_;
  Method<T> method_;
  Routines<T> routines_;
  Index strip_;
  int threads_;
  Buffer workspace_;
  Index reserved_count_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const Geometry& geometry, int threads,
                                    const InstructionSet& set) {
  if (geometry.precision == Precision::f32) {
    return std::make_unique<BlockKernel<float>>(geometry, set.f32, threads);
  }
  return std::make_unique<BlockKernel<double>>(geometry, set.f64, threads);
}

}  // namespace pairsum::cpu
