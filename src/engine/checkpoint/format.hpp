// The checkpoint's contents and file format, which docs/checkpoint-format.md describes.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"
#include "engine/checkpoint/stored.hpp"
#include "engine/schedule/grid.hpp"

namespace pairsum::engine {

/// The results of a finished batch of columns. Both lists are by column.
struct Entry {
  std::string name{};
  Index columns = 1;
  Stored<double> values{};
  Stored<std::int64_t> integers{};
};

/// A batch of columns under way.
struct Partial {
  std::string name{};
  Intervals done{};
  std::vector<std::int64_t> unit_exponents{};  ///< By column: a first limb counts 2 to this power.
  double error = 0;                            ///< As `Workload::error`.
  Stored<std::int64_t> words{};                ///< All ranks' accumulators, added, by column.
};

using Fingerprint = std::array<std::uint64_t, 2>;

struct Checkpoint {
  Fingerprint fingerprint{};
  std::string producer{};  ///< What else the bits depend on.
  std::deque<Entry> entries{};
  /// The rest belongs to the product that follows the entries.
  GridSizes sizes{};
  std::vector<Stored<Row>> orders{};  ///< Of the sources, and of the targets if separate.
  std::deque<Partial> partials{};     ///< For consecutive columns.
};

Fingerprint fingerprint_of(std::string_view description);

/// Nothing if there is no file. Throws `InputError` unless it is a whole checkpoint of a known
/// version.
std::optional<std::ifstream> open_checkpoint(const std::string& path);

/// Takes the fields that follow the magic and the format's number. All ranks take the same from
/// rank 0's `file`, and throw `InputError` if they are damaged.
class CheckpointReader {
 public:
  CheckpointReader(comm::Ranks& ranks, std::istream* file, const std::string& path);

  [[nodiscard]] std::int64_t format() const { return format_; }
  void expect(bool sound) const;

  template <class T>
  T value() {
    T item{};
    take(&item, sizeof item);
    return item;
  }

  /// The length of a list whose items take at least `item_bytes` each.
  Index length(Index item_bytes);

  template <class Array>
  void array(Array& items) {
    items.resize(length(sizeof(items[0])));
    take(items.data(), items.size() * sizeof(items[0]));
  }
  /// The ranks keep its pieces in turn.
  template <class T>
  void array(Stored<T>& items) {
    for (Index left = length(sizeof(T)); left > 0; left -= Stored<T>::kPiece) {
      const Index count = std::min(left, Stored<T>::kPiece);
      std::vector<T> piece(count);
      take(piece.data(), count * sizeof(T));
      holder_ = (holder_ + 1) % ranks_.size();
      items.add(holder_, count, holder_ == ranks_.rank() ? std::move(piece) : std::vector<T>());
    }
  }

  GridSizes sizes();
  /// Of a batch under way, its units and its exponents.
  void progress(Partial& partial);
  void expect_end() const;

 private:
  void take(void* to, Index size);

  comm::Ranks& ranks_;
  std::istream* file_;
  const std::string& path_;
  Index left_ = 0;  ///< In the file, and not yet taken.
  std::string piece_{};
  Index taken_ = 0;  ///< Of that piece.
  int holder_ = 0;
  std::int64_t format_ = 0;
};

/// Collective. From rank 0's file of the present format.
Checkpoint parse_checkpoint(const Runtime& runtime, std::istream* file, const std::string& path);

/// Takes some bytes of a file, and their offset. It must not throw.
using CheckpointSink = std::function<void(std::string_view, Index)>;

/// Collective. Rank 0's `sink` gets the whole file in order or, if the ranks write `together`, each
/// rank's gets what that rank holds.
void write_checkpoint(comm::Ranks& ranks, const Checkpoint& checkpoint, const CheckpointSink& sink,
                      bool together = false);

/// The message for a file that cannot be resumed. `reason` follows its name.
std::string unusable_checkpoint(const std::string& path, std::string_view reason);

}  // namespace pairsum::engine
