#include <algorithm>
#include <vector>

#include "cuda/method.hpp"
#include "cuda/schedule.hpp"

namespace pairsum::cuda {
namespace {

template <class T>
class FusedMethod final : public Method<T> {
 public:
  FusedMethod(const Tiles<T>& tiles, const Geometry& geometry, const Queue& queue)
      : entry_(tiles.entry),
        shape_{tiles.rows, tiles.panels, prepare(tiles.entry, queue)},
        item_bytes_(item_bytes(geometry)),
        queue_(queue),
        memory_(queue.stream) {}

  [[nodiscard]] Index workspace_bytes(Index /*count*/) const override { return item_bytes_; }

  void multiply(const Launch<T>& launch, const Product& product,
                std::span<const Task> tasks) override {
    // An operator repeats the same tasks, and short products would feel the cost of planning.
    std::vector<Patch> patches = patches_of(product, tasks);
    if (!std::ranges::equal(patches, planned_, {}, &Patch::task, &Patch::task)) {
      planned_.clear();
      const std::vector<Item> items = make_items(patches, shape_);
      item_count_ = std::ssize(items);
      if (!items.empty()) items_ = memory_.upload<Item>(items);
      planned_ = std::move(patches);
    }
    Launch<T> planned = launch;
    planned.items = items_;
    if (!planned_.empty()) start(entry_, planned, queue_, item_count_);
  }

 private:
  Entry<Launch<T>> entry_;
  ItemShape shape_;
  Index item_bytes_;
  Queue queue_;
  Workspace memory_;
  std::vector<Patch> planned_;
  const Item* items_ = nullptr;
  Index item_count_ = 0;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> fused_method(const Tiles<T>& tiles, const Geometry& geometry,
                                        const Queue& queue) {
  return std::make_unique<FusedMethod<T>>(tiles, geometry, queue);
}

template std::unique_ptr<Method<float>> fused_method(const Tiles<float>&, const Geometry&,
                                                     const Queue&);
template std::unique_ptr<Method<double>> fused_method(const Tiles<double>&, const Geometry&,
                                                      const Queue&);

}  // namespace pairsum::cuda
