#include <cub/device/device_radix_sort.cuh>

#include "cuda/sort.hpp"

namespace pairsum::cuda {

void sort_pairs(std::uint64_t* keys, Row* values, Index count, void* scratch, const Queue& queue) {
  constexpr const char* kDoing = "sorting";
  const Index room = round_up(count, 64);
  auto* other_keys = static_cast<std::uint64_t*>(scratch);
  auto* other_values = reinterpret_cast<Row*>(other_keys + room);
  std::size_t rest = sort_scratch_bytes(count) - room * (sizeof *keys + sizeof *values);
  cub::DoubleBuffer both_keys(keys, other_keys);
  cub::DoubleBuffer both_values(values, other_values);
  check(cub::DeviceRadixSort::SortPairs(other_values + room, rest, both_keys, both_values,
                                        static_cast<int>(count), 0, 64, queue.stream),
        kDoing);
  if (both_values.Current() == values) return;
  check(cudaMemcpyAsync(values, other_values, count * sizeof *values, cudaMemcpyDeviceToDevice,
                        queue.stream),
        kDoing);
}

}  // namespace pairsum::cuda
