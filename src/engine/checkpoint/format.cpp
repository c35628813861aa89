#include "engine/checkpoint/format.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <bit>
#include <cerrno>
#include <functional>
#include <memory>
#include <system_error>

#include "comm/solo.hpp"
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

using Sink = std::function<void(std::string_view)>;

class Checksum {
 public:
  Checksum() {
    if (!state_) throw std::bad_alloc();
    XXH3_64bits_reset(state_.get());
  }

  void add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }
  [[nodiscard]] std::uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  &XXH3_freeState};
};

class Writer {
 public:
  Writer(comm::Ranks& ranks, const Sink& sink) : ranks_(ranks), sink_(sink) {}

  void bytes(const void* data, std::size_t size) {
    if (ranks_.rank() != 0 || size == 0) return;
    const std::string_view more(static_cast<const char*>(data), size);
    checksum_.add(more);
    pending_ += more;
    if (std::ssize(pending_) >= kPieceBytes) flush();
  }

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
    items.visit(ranks_, [&](std::span<const T> piece) { bytes(piece.data(), piece.size_bytes()); });
  }

  void finish() {
    value(checksum_.value());
    flush();
  }

 private:
  void flush() {
    if (!pending_.empty()) sink_(pending_);
    pending_.clear();
  }

  comm::Ranks& ranks_;
  const Sink& sink_;
  Checksum checksum_;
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
  Checksum checksum;
  file.seekg(0);
  for (Index left = status.st_size - kTailBytes; left > 0 && file; left -= kPieceBytes) {
    bytes.resize(std::min(left, kPieceBytes));
    file.read(bytes.data(), std::ssize(bytes));
    checksum.add(bytes);
  }
  std::uint64_t stored = 0;
  head.expect(file.read(reinterpret_cast<char*>(&stored), kTailBytes) &&
              stored == checksum.value());
  return file;
}

Checkpoint parse_checkpoint(const Runtime& runtime, std::istream* file, const std::string& path) {
  try {
    return parse({*runtime.ranks, file, path});
  } catch (const InputError& damage) {  // Every rank has met the same.
    refuse(runtime, damage.what());
  }
}

void write_checkpoint(comm::Ranks& ranks, const Checkpoint& checkpoint, const Sink& sink) {
  Writer out(ranks, sink);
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
