// The checkpoint's contents and file format, which docs/checkpoints.md describes.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/atomic_file.hpp"
#include "engine/schedule/grid.hpp"

namespace pairsum::engine {

/// The results of a finished batch of columns.
struct Entry {
  Index columns = 1;
  double floor = 0;  ///< For `Report::accumulator_floor`.
  std::vector<double> values{};
};

/// A batch of columns under way.
struct Partial {
  Intervals done{};
  std::vector<std::int64_t> unit_exponents{};  ///< By column: a first limb counts 2 to this power.
  std::vector<std::int64_t> words{};           ///< All ranks' accumulators, added, by column.
};

using Fingerprint = std::array<std::uint64_t, 2>;

struct Checkpoint {
  Fingerprint fingerprint{};
  std::string producer{};  ///< What else the bits depend on.
  std::vector<Entry> entries{};
  /// The rest belongs to the product that follows the entries.
  GridSizes sizes{};
  std::vector<std::vector<Row>> orders{};  ///< Of the sources, and of the targets if separate.
  std::deque<Partial> partials{};          ///< For consecutive columns.
};

Fingerprint fingerprint_of(std::string_view description);

/// The bytes of the file, or nothing if there is none. Throws `InputError` if it is not a whole
/// checkpoint of a known version.
std::optional<std::string> read_checkpoint(const std::string& path);

/// Takes what `read_checkpoint` returned.
Checkpoint parse_checkpoint(std::string_view bytes, const std::string& path);

void write_checkpoint(const Checkpoint& checkpoint, AtomicFile& file);

/// What the other ranks need, for `parse_checkpoint`: all but the results and the accumulators.
std::string outline_of(const Checkpoint& checkpoint);

/// The message for a file that cannot be resumed. `reason` follows its name.
std::string unusable_checkpoint(const std::string& path, std::string_view reason);

}  // namespace pairsum::engine
