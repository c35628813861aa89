#include <algorithm>
#include <vector>

#include "cuda/items.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/method.hpp"

namespace pairsum::cuda {
namespace {

/// The most sources in one floating-point sum. It bounds the drift of float32.
constexpr Index kWidePatchSide = 2304;

/// The patches of this many targets find their sources' weights and sums in L2, if those have
/// one tile of columns.
constexpr Index kSharingTargets = 2 * kWidePatchSide;

constexpr Index kItemsAtOnce = 1 << 14;

/// The distances stored at once: in large problems so many that starting and ending the launches
/// costs about 1%, and in others a small part of D that still holds a patch.
Index stored_values(const Geometry& geometry) {
  const Index side = std::min(geometry.strip, kWidePatchSide);
  const Index part = geometry.positions * geometry.positions / 16;
  return std::clamp(part, side * side, Index{96} << 20);
}

template <class T>
class WideMethod final : public Method<T> {
 public:
  WideMethod(const Tiles<T>& tiles, bool hopper, const Geometry& geometry, const Queue& queue)
      : entry_(tiles.entries.template of<StoreEntries>()),
        shape_{tiles.rows, tiles.panels, 0, Scratch::blocks},
        hopper_(hopper),
        strip_(geometry.strip),
        places_(weight_places(geometry)),
        item_bytes_(item_bytes(geometry)),
        stored_values_(stored_values(geometry)),
        queue_(queue),
        items_(queue),
        wide_items_(queue),
        store_(queue),
        ranges_(queue),
        weights_(queue) {}

  [[nodiscard]] Index workspace_bytes(Index count) const override {
    const WideProduct<T> wide = product_for(count);
    return item_bytes_ + stored_values_ * Index{sizeof(T)} +
           ranges_of(stored_values_) * Index{sizeof(BlockRange)} +
           ceil_div(count, wide.columns) * (places_ / kWarp) * wide.block_bytes;
  }

  void multiply(const Launch<T>& launch, const Epilogue& epilogue,
                std::span<const Task> tasks) override {
    const auto& batch = std::get<WeightedSum>(epilogue);
    const WideProduct<T> wide = product_for(batch.count);
    if (shape_.slots == 0) shape_.slots = prepare(entry_, queue_);
    const int slots = prepare(wide.entry, queue_);
    WideLaunch<T> second = pack_weights(wide, batch, tasks);
    auto groups =
        cut_into_patches(tasks, strip_, kWidePatchSide, capacity(tasks, slots, second.column_tiles),
                         second.column_tiles == 1 ? kSharingTargets : 0);
    Index values = 0;
    for (const auto& patches : groups) values = std::max(values, scratch_values(patches));
    const StoreEntries stored{store_.reserve<T>(values),
                              ranges_.reserve<BlockRange>(ranges_of(values))};
    second.store = static_cast<const T*>(stored.store);
    second.ranges = stored.ranges;

    Launch<T> first = launch;
    for (std::span left(groups); !left.empty();) {
      // The first groups start before the later ones are planned.
      const Plans plans = plan(left, 1 + groups.size() - left.size());
      first.items = items_.upload<Item>(plans.items);
      second.items = wide_items_.upload<WideItem>(plans.wide_items);
      for (const auto& [items, wide_items] : plans.counts) {
        second.item_count = static_cast<int>(wide_items);
        start(entry_, queue_, items, first, stored);
        start(wide.entry, queue_, std::min<Index>(slots, wide_items * second.column_tiles), second);
        first.items += items;
        second.items += wide_items;
      }
      left = left.subspan(plans.counts.size());
    }
  }

 private:
  /// The items of several groups of patches, since each copy to the GPU holds up its kernels.
  struct Plans {
    std::vector<Item> items{};
    std::vector<WideItem> wide_items{};
    std::vector<std::pair<Index, Index>> counts{};  ///< Of both kinds, for each group.
  };

  [[nodiscard]] Plans plan(std::span<std::vector<Patch>> groups, std::size_t most) const {
    Plans plans;
    for (std::vector<Patch>& patches : groups.first(std::min(most, groups.size()))) {
      // The second product needs both triangles of a square on the diagonal.
      for (Patch& patch : patches) {
        if (patch.task.mirror == Mirror::diagonal) patch.task.mirror = Mirror::none;
      }
      const std::vector<Item> items = make_items(patches, shape_);
      const std::vector<WideItem> wide_items = make_wide_items(patches);
      plans.items.insert(plans.items.end(), items.begin(), items.end());
      plans.wide_items.insert(plans.wide_items.end(), wide_items.begin(), wide_items.end());
      plans.counts.emplace_back(items.size(), wide_items.size());
      if (std::ssize(plans.items) >= kItemsAtOnce) break;
    }
    return plans;
  }

  static Index ranges_of(Index values) { return sizeof(T) == 4 ? values / kBlockValues : 0; }

  /// The values of a group of patches. Its outputs take equally long, so those of whole patches
  /// should come to a multiple of the `slots`.
  [[nodiscard]] Index capacity(std::span<const Task> tasks, Index slots, Index column_tiles) const {
    const Index side = patch_side(strip_, kWidePatchSide);
    const bool mirrored =
        std::ranges::any_of(tasks, [](const Task& task) { return task.mirror != Mirror::none; });
    const Index outputs = side / kTile * column_tiles * (mirrored ? 2 : 1);
    const Index patches = stored_values_ / (side * side) * outputs / slots * slots / outputs;
    return patches > 0 ? patches * side * side : stored_values_;
  }

  [[nodiscard]] WideProduct<T> product_for([[maybe_unused]] Index count) const {
    if constexpr (sizeof(T) == 4) {
      return hopper_ ? wide_f32_product(count) : mma_wide_f32_product();
    } else {
      return hopper_ ? wide_f64_product() : mma_wide_f64_product();
    }
  }

  /// Packs the weights of the positions that the tasks sum over.
  WideLaunch<T> pack_weights(const WideProduct<T>& wide, const WeightedSum& product,
                             std::span<const Task> tasks) {
    Range used = tasks.front().sources;
    for (const Task& task : tasks) {
      for (const Range range :
           {task.sources, task.mirror == Mirror::none ? task.sources : task.targets}) {
        used = {std::min(used.begin, range.begin), std::max(used.end, range.end)};
      }
    }
    const Index column_tiles = ceil_div(product.count, wide.columns);
    const Index blocks = product.weight_stride / kWarp;
    const WeightPacking<T> packing{
        .weights = static_cast<const T*>(product.weights),
        .weight_stride = product.weight_stride,
        .count = static_cast<int>(product.count),
        .packed = weights_.reserve<std::byte>(column_tiles * blocks * wide.block_bytes),
        .weight_blocks = blocks,
        .first_block = used.begin / kWarp};
    start(wide.pack, queue_, dim3(ceil_div(used.size(), kWarp), column_tiles), packing);
    WideLaunch<T> launch{};
    launch.column_tiles = static_cast<int>(column_tiles);
    launch.count = packing.count;
    launch.weights = packing.packed;
    launch.weight_blocks = blocks;
    launch.sums = product.sums;
    return launch;
  }

  Entry<Launch<T>, StoreEntries> entry_;
  ItemShape shape_;
  bool hopper_;
  Index strip_;
  Index places_;
  Index item_bytes_;
  Index stored_values_;
  Queue queue_;
  Workspace items_;
  Workspace wide_items_;
  Workspace store_;
  Workspace ranges_;
  Workspace weights_;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> wide_method(const Tiles<T>& tiles, bool hopper, const Geometry& geometry,
                                       const Queue& queue) {
  return std::make_unique<WideMethod<T>>(tiles, hopper, geometry, queue);
}

template std::unique_ptr<Method<float>> wide_method(const Tiles<float>&, bool, const Geometry&,
                                                    const Queue&);
template std::unique_ptr<Method<double>> wide_method(const Tiles<double>&, bool, const Geometry&,
                                                     const Queue&);

}  // namespace pairsum::cuda
