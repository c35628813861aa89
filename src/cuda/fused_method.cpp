#include <algorithm>
#include <array>
#include <vector>

#include "cuda/items.hpp"
#include "cuda/method.hpp"

namespace pairsum::cuda {
namespace {

template <class T>
class FusedMethod final : public Method<T> {
 public:
  FusedMethod(const Tiles<T>& tiles, bool several, const Geometry& geometry, const Queue& queue)
      : tiles_(tiles),
        several_(several),
        item_bytes_(item_bytes(geometry)),
        queue_(queue),
        memory_(queue) {}

  [[nodiscard]] Index workspace_bytes(Index /*count*/) const override { return item_bytes_; }

  void multiply(const Launch<T>& launch, const Epilogue& epilogue,
                std::span<const Task> tasks) override {
    const auto run = [&]<class Reduction>(const Reduction& reduction) {
      const auto& entry = tiles_.entries.template of<Reduction>();
      int& slots = slots_.at(epilogue.index());
      if (slots == 0) slots = prepare(entry, queue_);
      plan(patches_of(epilogue, tasks), slots);
      Launch<T> planned = launch;
      planned.items = items_;
      start(entry, queue_, item_count_, planned, reduction);
    };
    if (several_) return run(SeveralColumns{std::get<WeightedSum>(epilogue)});
    std::visit(run, epilogue);
  }

 private:
  /// An operator repeats the same tasks, and short products would feel the cost of planning.
  void plan(std::vector<Patch> patches, int slots) {
    if (std::ranges::equal(patches, planned_, {}, &Patch::task, &Patch::task)) return;
    planned_.clear();
    item_count_ = 0;
    const std::vector<Item> items =
        make_items(patches, {tiles_.rows, tiles_.panels, slots, Scratch::none, tiles_.repairs});
    if (!items.empty()) items_ = memory_.upload<Item>(items);
    item_count_ = std::ssize(items);
    planned_ = std::move(patches);
  }

  Tiles<T> tiles_;
  bool several_;
  std::array<int, std::variant_size_v<Epilogue>> slots_{};
  Index item_bytes_;
  Queue queue_;
  Workspace memory_;
  std::vector<Patch> planned_;
  const Item* items_ = nullptr;
  Index item_count_ = 0;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> fused_method(const Tiles<T>& tiles, bool several,
                                        const Geometry& geometry, const Queue& queue) {
  return std::make_unique<FusedMethod<T>>(tiles, several, geometry, queue);
}

template std::unique_ptr<Method<float>> fused_method(const Tiles<float>&, bool, const Geometry&,
                                                     const Queue&);
template std::unique_ptr<Method<double>> fused_method(const Tiles<double>&, bool, const Geometry&,
                                                      const Queue&);

}  // namespace pairsum::cuda
