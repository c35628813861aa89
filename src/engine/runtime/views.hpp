// The caller's matrices: checking and reading them, and naming them in messages.
#pragma once

#include <string>

#include "core/element.hpp"
#include "engine/runtime/convert_steps.hpp"
#include "engine/runtime/runtime.hpp"

namespace pairsum::engine {

/// Runs the step on the host's cores, whatever the back end.
void convert_on_host(const Runtime& runtime, ConvertRows step);

/// Whether the device cannot read this matrix where it lies.
inline bool needs_transfer(const Device& device, Memory memory) {
  return memory == Memory::host && !device.is_host();
}

/// Throws an `InputError` unless the view is a matrix with elements.
void check_view(const MatrixView& view, const std::string& role);

/// Throws an `InputError` unless all elements are finite and, if they must be `exact`, float64
/// holds them. The rows of a local view start at `first_row`.
void check_elements(const Runtime& runtime, const MatrixView& view, const std::string& role,
                    bool exact, Index first_row = 0);

/// Collective. Refuses if a rank has a matrix that differs from rank 0's, in its shape or in a
/// sample of its rows, unless it is local, or if two ranks have views of different `Points`.
void require_same(const Runtime& runtime, const MatrixView& view, const std::string& role);

/// A dense copy in the same kind of memory, which `memory` then owns.
MatrixView copy_of(const Runtime& runtime, const MatrixView& view, Buffer& memory);

/// What messages call a matrix.
inline const std::string& name_of(const MatrixView& view, const std::string& role) {
  return view.name.empty() ? role : view.name;
}

/// Collective. Refuses an element that is not finite in the working precision.
[[noreturn]] void refuse_value(const Runtime& runtime, const MatrixView& view,
                               const std::string& role, Index row, Index column);

/// A checksum of some rows' values, whatever their type and layout.
std::int64_t checksum_of(const Runtime& runtime, const MatrixView& view, Range rows);

}  // namespace pairsum::engine
