#include "engine/device_vectors.hpp"

namespace pairsum::engine {

DeviceVectors::DeviceVectors(const Runtime& runtime, const PointSet& set, Index columns)
    : runtime_(runtime),
      set_(set),
      columns_(columns),
      values_(allocate_together(runtime, columns * stride() * 8, "vectors")) {
  runtime.device->zero(data(), columns * stride() * 8);
}

MatrixView DeviceVectors::view() const {
  const Memory memory = runtime_.device->is_host() ? Memory::host : Memory::device;
  return {data(), ElementType::f64, set_.count, columns_, 8, stride() * 8, memory};
}

void DeviceVectors::assign(const MatrixView& matrix) {
  if (runtime_.ranks->rank() == 0) {
    for (Index c = 0; c < columns_; ++c) {
      read_rows(runtime_, from_column(matrix, c), &set_, 1, data() + c * stride());
    }
  }
  runtime_.collectives->broadcast(data(), columns_ * stride() * 8, 0, "broadcasting vectors");
}

std::vector<double> DeviceVectors::fetch() const {
  const std::vector<double> held = download<double>(*runtime_.device, data(), columns_ * stride());
  std::vector<double> rows(set_.count * columns_);
  for (Index c = 0; c < columns_; ++c) {
    for (Index p = 0; p < set_.count; ++p) {
      rows[set_.order[p] * columns_ + c] = held[c * stride() + p];
    }
  }
  return rows;
}

}  // namespace pairsum::engine
