#include "engine/points/directions.hpp"

#include "engine/points/directions_steps.hpp"

namespace pairsum::engine {

void find_inverse_lengths(const Runtime& runtime, PointSet& set) {
  set.inverse_lengths = allocate_together(runtime, set.count * 8, "the vectors' lengths");
  runtime.device->zero(set.inverse_lengths.get(), set.count * 8);
  run(*runtime.device, FindInverseLengths{{set.reals(), set.held.size(), set.dim},
                                          data_of<double>(set.inverse_lengths) + set.held.begin});
  if (set.sharded) {
    runtime.collectives->allreduce(data_of<std::int64_t>(set.inverse_lengths), set.count,
                                   "normalising the points");
  }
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
