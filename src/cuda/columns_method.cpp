#include <utility>
#include <vector>

#include "cuda/items.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/method.hpp"

namespace pairsum::cuda {
namespace {

class ColumnsMethod final : public Method<float> {
 public:
  ColumnsMethod(const Geometry& geometry, const Queue& queue)
      : product_(gram_f32_columns_product(geometry)),
        shape_{.panels = static_cast<int>(geometry.strip / kPanel)},
        strip_(geometry.strip),
        bytes_(2 * item_bytes(geometry) + weight_places(geometry) / kPanel * product_.panel_bytes),
        queue_(queue),
        items_(queue),
        weights_(queue) {}

  [[nodiscard]] Index workspace_bytes(Index /*count*/) const override { return bytes_; }

  void multiply(const Launch<float>& launch, const Epilogue& epilogue,
                std::span<const Task> tasks) override {
    const auto& batch = std::get<WeightedSum>(epilogue);
    if (shape_.slots == 1) shape_.slots = prepare(product_.entry, queue_);
    const Index panels = batch.weight_stride / kPanel;
    const WeightPacking<float> packing{
        .weights = static_cast<const float*>(batch.weights),
        .weight_stride = batch.weight_stride,
        .count = static_cast<int>(batch.count),
        .packed = weights_.reserve<std::byte>(panels * product_.panel_bytes),
        .weight_blocks = panels,
        .first_block = 0};
    start(product_.pack, queue_, panels, packing);

    // A mirror image is a task of its own. Unless the two sides are one, they are swapped for it.
    const bool one_side = launch.targets.exact == launch.sources.exact &&
                          launch.targets.packed == launch.sources.packed &&
                          launch.targets.norms.first == launch.sources.norms.first;
    std::vector<Task> own;
    std::vector<Task> images;
    for (const Task& task : tasks) {
      own.push_back({task.targets, task.sources});
      if (task.mirror == Mirror::all)
        (one_side ? own : images).push_back({task.sources, task.targets});
    }
    std::vector<Item> items = make_items(rows_of_cells(own, strip_), shape_);
    const Index count = std::ssize(items);
    std::ranges::copy(make_items(rows_of_cells(images, strip_), shape_), std::back_inserter(items));
    const FusedColumns fused{batch, packing.packed, shape_.panels};
    Launch<float> planned = launch;
    planned.items = items_.upload<Item>(items);
    start(product_.entry, queue_, count, planned, fused);
    planned.items += count;
    std::swap(planned.targets, planned.sources);
    start(product_.entry, queue_, std::ssize(items) - count, planned, fused);
  }

 private:
  FusedProduct product_;
  ItemShape shape_;
  Index strip_;
  Index bytes_;
  Queue queue_;
  Workspace items_;
  Workspace weights_;
};

}  // namespace

std::unique_ptr<Method<float>> columns_method(const Geometry& geometry, const Queue& queue) {
  return std::make_unique<ColumnsMethod>(geometry, queue);
}

}  // namespace pairsum::cuda
