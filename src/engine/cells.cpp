#include "engine/cells.hpp"

namespace pairsum::engine {

Cells::Cells(const Scene& scene, bool symmetry, std::optional<std::pair<int, int>> slice)
    : scene_(scene),
      symmetric_(symmetry && scene.sets.size() == 1),
      plan_(scene.targets().count, scene.sources().count, scene.grain.strip, symmetric_),
      pace_(*scene.team->device),
      all_(slice ? plan_.share(slice->first, slice->second, !symmetry) : plan_.cells()) {
  const int rank = scene.team->group->rank();
  const int ranks = scene.team->group->size();
  share_ = slice ? share_of(all_, plan_.work_before(), rank, ranks)
                 : plan_.share(rank, ranks, !symmetry);
  share_tasks_ = plan_.tasks(share_);
}

void Cells::multiply(Job::State& job, Product product, Batch batch,
                     const std::optional<Partial>& saved) {
  batch.work_before = plan_.work_before();
  batch.work = work_in(all_, batch.work_before);
  Rounds rounds(job, scene_, pace_, std::move(batch), saved);
  if (scene_.visitors) {
    multiply_sharded(product, rounds);
    return;
  }
  product.rows = scene_.targets().points();
  product.columns = scene_.sources().points();
  const comm::Group& group = *scene_.team->group;
  const Rounds::Launch launch = [this, &product](const Units& cells) {
    if (cells.empty()) return;
    if (cells == share_) {
      scene_.kernel->multiply(product, share_tasks_);
    } else {
      scene_.kernel->multiply(product, plan_.tasks(cells));
    }
  };
  if (saved) {
    const Units left = without(all_, rounds.restored());
    rounds.run(share_of(left, plan_.work_before(), group.rank(), group.size()), launch);
  } else {
    rounds.run(share_, launch);
  }
}

/// A cell is computed where its home strip is held, and the away side travels.
void Cells::multiply_sharded(Product product, Rounds& rounds) {
  const bool home_is_rows = plan_.home_is_rows();
  const PointSet& home = home_is_rows ? scene_.targets() : scene_.sources();
  const PointSet& away = home_is_rows ? scene_.sources() : scene_.targets();
  const int ranks = scene_.team->group->size();
  const Visitors::Visit visit = [&](const Points& visitor) {
    product.rows = home_is_rows ? home.points() : visitor;
    product.columns = home_is_rows ? visitor : home.points();
    rounds.run(without(plan_.cells(home.held, visitor.positions), rounds.restored()),
               [&](const Units& cells) { scene_.kernel->multiply(product, plan_.tasks(cells)); });
  };
  if (&home != &away && away.count < 4 * away.block * ranks) {
    scene_.visitors->tour({0, away.count}, visit);
    return;
  }
  const auto wants = [&](int rank, Range block) {
    const Units cells = plan_.cells(block_share(home.count, home.block, rank, ranks), block);
    return !without(cells, rounds.restored()).empty();
  };
  scene_.visitors->ring(wants, visit);
}

}  // namespace pairsum::engine
