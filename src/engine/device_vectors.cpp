#include "engine/device_vectors.hpp"

#include "engine/runtime/staging.hpp"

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
    const bool on_host = matrix.memory == Memory::host;
    Staging staging(runtime_);
    for (Index c = 0; c < columns_; ++c) {
      const ConvertRows step{.from = Elements(from_column(matrix, c)),
                             .order = on_host ? set_.order.data() : set_.rows(),
                             .rows = {0, set_.count},
                             .columns = 1,
                             .to = {data() + c * stride()},
                             .to_stride = 1};
      if (on_host) {
        staging.send(step);
      } else {
        run(*runtime_.device, step);
      }
    }
    runtime_.device->wait();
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
