#include "engine/points/directions.hpp"

#include "engine/points/directions_steps.hpp"

namespace pairsum::engine {

void find_inverse_lengths(const Runtime& runtime, PointSet& set) {
  const Index count = set.held.size();
  const Buffer found = allocate_together(runtime, count * 8, "the vectors' lengths");
  run(*runtime.device, FindInverseLengths{{set.reals(), count, set.dim}, data_of<double>(found)});
  set.inverse_lengths = download<double>(*runtime.device, found.get(), count);
}

Buffer all_inverse_lengths(const Runtime& runtime, const PointSet& set) {
  Buffer all = allocate_together(runtime, set.count * 8, "the vectors' lengths");
  runtime.device->zero(all.get(), set.count * 8);
  upload(*runtime.device, data_of<double>(all) + set.held.begin, set.inverse_lengths);
  if (set.sharded) {
    runtime.collectives->allreduce(data_of<std::int64_t>(all), set.count, "joining the lengths");
  }
  return all;
}

Buffer copy_vectors(const Runtime& runtime, const PointSet& set) {
  const Index bytes = set.exact_bytes(set.held.size());
  Buffer copy = allocate_together(runtime, bytes, "a copy of the " + set.role);
  runtime.device->copy(copy.get(), set.exact.get(), bytes);
  return copy;
}

void keep_vectors(const Runtime& runtime, PointSet& set, const Buffer& vectors, Index dim) {
  set.unscaled =
      allocate_together(runtime, set.exact_bytes(set.held.size()), "a copy of the " + set.role);
  run(*runtime.device,
      ShrinkVectors{{{vectors.get(), set.single}, set.held.size(), dim}, set.lossless(), set.dim});
  runtime.device->wait();
}

}  // namespace pairsum::engine
