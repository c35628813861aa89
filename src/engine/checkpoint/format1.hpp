// The one piece of code that knows of earlier releases: it reads checkpoints of format 1. Their
// batches have no names, so the job has to tell what they are.
#pragma once

#include <span>

#include "engine/checkpoint/format.hpp"
#include "pairsum/matrix.hpp"
#include "pairsum/options.hpp"

namespace pairsum::engine {

struct PreparedPoints;

/// Of the bytes that `read` shows, a piece at a time.
std::uint64_t format1_checksum(
    const std::function<void(const std::function<void(std::string_view)>&)>& read);

/// Collective. Takes rank 0's file, and a job's identity, inputs and precision as `Journal` does.
/// Returns nothing for a product.
std::optional<Checkpoint> convert_format1(const Runtime& runtime, std::istream* file,
                                          const std::string& path, std::string_view identity,
                                          std::span<const MatrixView> inputs, Precision precision);

/// What a product's results were scaled by.
struct ProductInputs {
  const PreparedPoints& points;
  const MatrixView& alpha;
  bool logs = false;
  bool gradient = false;
};

Checkpoint convert_format1(std::istream* file, const std::string& path,
                           const ProductInputs& product);

}  // namespace pairsum::engine
