// The local norms (core/gram.hpp) that the kernels read. They are made for one sheet of cells at a
// time, so that their memory does not grow with the problem.
#pragma once

#include "cuda/handles.hpp"
#include "cuda/items.hpp"
#include "cuda/kernels/kernels.hpp"

namespace pairsum::cuda {

template <class T>
class NormTables {
 public:
  /// The kernel wants its norms times `factor`.
  NormTables(const Geometry& geometry, double factor, const Queue& queue)
      : strip_(geometry.strip),
        dim_(static_cast<int>(geometry.dim)),
        side_(sheet_side(geometry, sizeof(T))),
        factor_(factor),
        queue_(queue),
        memory_(queue) {}

  /// The most positions along a sheet.
  [[nodiscard]] Index side() const { return side_; }
  [[nodiscard]] Index bytes() const { return 2 * side_ * (side_ / strip_) * Index{sizeof(T)}; }
  void release() { memory_ = Workspace(queue_); }

  /// Queues the sheet's tables, and points the launch at them.
  void fill(const Sheet& sheet, const Product& product, Launch<T>& launch) {
    T* first = memory_.reserve<T>(bytes() / Index{sizeof(T)});
    launch.targets.norms = fill_side(first, launch.targets, product.targets, sheet.targets,
                                     product.sources, sheet.sources);
    const bool same =
        product.targets.exact == product.sources.exact && sheet.targets == sheet.sources;
    launch.sources.norms =
        same ? launch.targets.norms
             : fill_side(first + side_ * (side_ / strip_), launch.sources, product.sources,
                         sheet.sources, product.targets, sheet.targets);
    launch.strip = static_cast<int>(strip_);
    launch.strip_inverse = ceil_div(Index{1} << 32, strip_ / kPanel);
  }

 private:
  Norms fill_side(T* table, const Side<T>& side, const Points& own, Range positions,
                  const Points& other, Range other_positions) const {
    const Index panels = ceil_div(positions.size(), kPanel);
    const Index first_strip = other_positions.begin / strip_;
    const Index strips = ceil_div(other_positions.end, strip_) - first_strip;
    const NormLaunch<T> launch{.exact = side.exact,
                               .own_centres = own.centres,
                               .other_centres = other.centres + first_strip * dim_,
                               .table = table,
                               .stride = panels * kPanel,
                               .factor = factor_,
                               .first_panel = static_cast<int>(positions.begin / kPanel),
                               .strip_panels = static_cast<int>(strip_ / kPanel),
                               .centres = static_cast<int>(strips),
                               .dim = dim_};
    start(local_norms_entry<T>(), queue_, dim3(panels, ceil_div(strips, kCentresAtOnce)), launch);
    constexpr int kBytes = sizeof(T);
    return {before<std::byte>(table, (first_strip * launch.stride + positions.begin) * kBytes),
            kTile * kBytes, static_cast<int>(launch.stride * kBytes)};
  }

  Index strip_;
  int dim_;
  Index side_;
  double factor_;
  Queue queue_;
  Workspace memory_;
};

}  // namespace pairsum::cuda
