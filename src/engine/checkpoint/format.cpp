#include "engine/checkpoint/format.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <xxhash.h>
#include <zlib.h>

#include <bit>
#include <cerrno>
#include <functional>
#include <system_error>

#include "comm/solo.hpp"
#include "engine/checkpoint/format1.hpp"
#include "engine/runtime/agreement.hpp"
#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::string_view kMagic = "PAIRSUMC";
constexpr std::int64_t kVersion = 2;
constexpr Index kTailBytes = 8;
constexpr Index kPieceBytes = Index{1} << 20;

constexpr std::string_view kReading = "reading the checkpoint";

std::uint64_t crc_of(std::uint64_t before, std::string_view bytes) {
  return crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// A CRC is linear, so each rank takes that of its own bytes, and their XOR is that of the file.
class Writer {
 public:
  Writer(comm::Ranks& ranks, const CheckpointSink& sink, bool together)
      : ranks_(ranks), sink_(sink), together_(together) {}

  /// For what all ranks have.
  void bytes(const void* data, std::size_t size) { add(ranks_.rank() == 0 ? data : nullptr, size); }

  template <class T>
  void value(const T& item) {
    bytes(&item, sizeof item);
  }

  template <class Array>
  void array(const Array& items) {
    value<std::uint64_t>(items.size());
    bytes(items.data(), items.size() * sizeof(items[0]));
  }
  template <class T>
  void array(const Stored<T>& items) {
    value(items.size());
    if (together_) {
      items.visit_runs(ranks_.rank(),
                       [&](const T* run, Index count) { add(run, count * sizeof(T)); });
    } else {
      items.visit(ranks_,
                  [&](std::span<const T> piece) { bytes(piece.data(), piece.size_bytes()); });
    }
  }

  void finish() {
    flush();
    std::vector<std::int64_t> parts(Index{2} * ranks_.size());
    parts[Index{2} * ranks_.rank()] = offset_;
    parts[Index{2} * ranks_.rank() + 1] = static_cast<std::int64_t>(crc_);
    ranks_.allreduce(parts.data(), std::ssize(parts), comm::Reduce::sum, "saving the checkpoint");
    std::int64_t whole = 0;
    for (std::size_t i = 0; i < (together_ ? parts.size() : 2); i += 2) {
      if (parts[i] != parts[0]) throw std::logic_error("the ranks have different checkpoints");
      whole ^= parts[i + 1];
    }
    value(whole);
    flush();
  }

 private:
  /// Without `data`, it passes over another rank's bytes.
  void add(const void* data, std::size_t size) {
    if (size == 0) return;
    if (data == nullptr || pending_.size() + size > kPieceBytes) flush();
    const std::string_view more(static_cast<const char*>(data), data != nullptr ? size : 0);
    if (data == nullptr || size > kPieceBytes) return put(more, size);
    pending_ += more;
  }

  void flush() {
    if (!pending_.empty()) put(pending_, pending_.size());
    pending_.clear();
  }

  void put(std::string_view own, std::size_t size) {
    if (!own.empty()) sink_(own, offset_);
    crc_ = crc32_combine(crc_, crc_of(0, own), static_cast<z_off_t>(size));
    offset_ += static_cast<Index>(size);
  }

  comm::Ranks& ranks_;
  const CheckpointSink& sink_;
  bool together_;
  std::uint64_t crc_ = 0;
  Index offset_ = 0;  ///< Of the pending bytes.
  std::string pending_;
};

Checkpoint parse(CheckpointReader in) {
  Checkpoint checkpoint{.fingerprint = in.value<Fingerprint>()};
  in.array(checkpoint.producer);
  checkpoint.entries.resize(in.length(32));
  for (Entry& entry : checkpoint.entries) {
    in.array(entry.name);
    entry.columns = in.value<Index>();
    in.array(entry.values);
    in.array(entry.integers);
    in.expect(entry.columns > 0 && entry.values.size() % entry.columns == 0);
  }
  checkpoint.sizes = in.sizes();
  checkpoint.orders.resize(in.length(8));
  for (Stored<Row>& order : checkpoint.orders) in.array(order);
  checkpoint.partials.resize(in.length(40));
  for (Partial& partial : checkpoint.partials) {
    in.array(partial.name);
    partial.error = in.value<double>();
    in.progress(partial);
    in.array(partial.words);
    in.expect(partial.words.size() % std::ssize(partial.unit_exponents) == 0);
  }
  in.expect_end();
  return checkpoint;
}

[[noreturn]] void fail_to_read(const std::string& path) {
  throw InputError(
      unusable_checkpoint(path, "cannot be read: " + std::generic_category().message(errno)));
}

}  // namespace

CheckpointReader::CheckpointReader(comm::Ranks& ranks, std::istream* file, const std::string& path)
    : ranks_(ranks), file_(file), path_(path) {
  if (ranks.rank() == 0) {
    left_ = file->seekg(0, std::ios::end).tellg() - std::ssize(kMagic);
    file->seekg(std::ssize(kMagic));
  }
  ranks.broadcast(&left_, sizeof left_, 0, kReading);
  take(&format_, sizeof format_);
}

void CheckpointReader::expect(bool sound) const {
  if (!sound) throw InputError(unusable_checkpoint(path_, "is damaged"));
}

void CheckpointReader::expect_end() const { expect(left_ == kTailBytes); }

void CheckpointReader::take(void* to, Index size) {
  expect(size <= left_);
  for (Index done = 0; done < size;) {
    if (taken_ == std::ssize(piece_)) {
      piece_.resize(std::min(left_, kPieceBytes));
      if (ranks_.rank() == 0 && !file_->read(piece_.data(), std::ssize(piece_))) piece_.clear();
      comm::broadcast(ranks_, piece_, kReading);
      expect(!piece_.empty());
      taken_ = 0;
    }
    const auto count =
        static_cast<Index>(piece_.copy(static_cast<char*>(to) + done, size - done, taken_));
    done += count;
    taken_ += count;
    left_ -= count;
  }
}

Index CheckpointReader::length(Index item_bytes) {
  const auto count = value<Index>();
  expect(count >= 0 && count <= left_ / item_bytes);
  return count;
}

GridSizes CheckpointReader::sizes() {
  const auto [strip, block] = value<GridSizes>();
  expect((strip == kPanel || (strip > 0 && strip % kStripUnit == 0)) && block >= strip &&
         block % strip == 0 && block < Index{1} << 31);
  return {strip, block};
}

void CheckpointReader::progress(Partial& partial) {
  array(partial.done);
  array(partial.unit_exponents);
  expect(!partial.unit_exponents.empty());
  Index end = 0;
  for (const Range range : partial.done) {
    expect(range.begin >= end && range.end > range.begin);
    end = range.end;
  }
  for (const std::int64_t exponent : partial.unit_exponents) {
    expect(exponent > -(1 << 16) && exponent < 1 << 16);
  }
}

std::string unusable_checkpoint(const std::string& path, std::string_view reason) {
  return fmt::format(
      "the checkpoint {} {}. It was left as it is; delete it to start again, or name another file",
      path, reason);
}

Fingerprint fingerprint_of(std::string_view description) {
  const XXH128_hash_t hash = XXH3_128bits(description.data(), description.size());
  return {hash.low64, hash.high64};
}

std::optional<std::ifstream> open_checkpoint(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_to_read(path);
  }
  if (!S_ISREG(status.st_mode)) throw InputError(unusable_checkpoint(path, "is not a plain file"));
  std::ifstream file(path, std::ios::binary);
  if (!file) fail_to_read(path);
  std::string bytes(kMagic.size(), '\0');
  if (!file.read(bytes.data(), std::ssize(bytes)) || bytes != kMagic) {
    throw InputError(unusable_checkpoint(path, "is not a pairsum checkpoint, or is damaged"));
  }
  const auto alone = comm::solo_ranks();
  const CheckpointReader head(*alone, &file, path);
  if (head.format() < 1 || head.format() > kVersion) {
    throw InputError(unusable_checkpoint(
        path, fmt::format("has format {}, but this release reads formats up to {}", head.format(),
                          kVersion)));
  }
  std::uint64_t crc = 0;
  const auto read_all = [&](const std::function<void(std::string_view)>& add) {
    file.seekg(0);
    for (Index left = status.st_size - kTailBytes; left > 0 && file; left -= kPieceBytes) {
      bytes.resize(std::min(left, kPieceBytes));
      file.read(bytes.data(), std::ssize(bytes));
      add(bytes);
    }
  };
  if (head.format() == kVersion) read_all([&](std::string_view more) { crc = crc_of(crc, more); });
  const std::uint64_t found = head.format() == kVersion ? crc : format1_checksum(read_all);
  std::uint64_t stored = 0;
  head.expect(file.read(reinterpret_cast<char*>(&stored), kTailBytes) && stored == found);
  return file;
}

Checkpoint parse_checkpoint(const Runtime& runtime, std::istream* file, const std::string& path) {
  try {
    return parse({*runtime.ranks, file, path});
  } catch (const InputError& damage) {  // Every rank has met the same.
    refuse(runtime, damage.what());
  }
}

void write_checkpoint(comm::Ranks& ranks, const Checkpoint& checkpoint, const CheckpointSink& sink,
                      bool together) {
  Writer out(ranks, sink, together);
  out.bytes(kMagic.data(), kMagic.size());
  out.value(kVersion);
  out.value(checkpoint.fingerprint);
  out.array(checkpoint.producer);
  out.value<std::int64_t>(std::ssize(checkpoint.entries));
  for (const Entry& entry : checkpoint.entries) {
    out.array(entry.name);
    out.value(entry.columns);
    out.array(entry.values);
    out.array(entry.integers);
  }
  out.value(checkpoint.sizes);
  out.value<std::int64_t>(std::ssize(checkpoint.orders));
  for (const Stored<Row>& order : checkpoint.orders) out.array(order);
  out.value<std::int64_t>(std::ssize(checkpoint.partials));
  for (const Partial& partial : checkpoint.partials) {
    out.array(partial.name);
    out.value(partial.error);
    out.array(partial.done);
    out.array(partial.unit_exponents);
    out.array(partial.words);
  }
  out.finish();
}

}  // namespace pairsum::engine
