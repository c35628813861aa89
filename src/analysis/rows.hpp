// Copies of rows of the caller's matrices, whatever their type, strides and memory.
#pragma once

#include <span>

#include "engine/runtime/runtime.hpp"
#include "pairsum/matrix.hpp"

namespace pairsum::analysis {

/// A view with the memory behind it, unless that is still the caller's.
struct OwnedMatrix {
  MatrixView view{};
  Buffer memory{};
};

/// The same matrix in host memory. It is copied only if it is on a GPU.
OwnedMatrix on_host(Device& device, const MatrixView& matrix);

/// Collective. The same for the rows that count on this rank, once they are known to be finite.
OwnedMatrix checked_on_host(const engine::Runtime& runtime, const MatrixView& matrix);

/// The chosen rows of a matrix in host memory, with the same values and automatic precision.
OwnedMatrix gather(const MatrixView& matrix, std::span<const Index> rows);

/// Collective. The rows of `top`, then those of `bottom`, as a local matrix if either is one.
/// Throws `InputError` unless both are points with the same columns. Dense GPU arrays of one type
/// stay on the GPU.
OwnedMatrix stack(const engine::Runtime& runtime, const MatrixView& top, const MatrixView& bottom);

/// Threads for work on the host.
int host_threads(const Device& device);

}  // namespace pairsum::analysis
