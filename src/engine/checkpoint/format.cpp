#include "engine/checkpoint/format.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <bit>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <memory>
#include <system_error>

#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr std::string_view kMagic = "PAIRSUMC";
constexpr std::int64_t kVersion = 1;
constexpr std::size_t kHeadBytes = 16;
constexpr std::size_t kTailBytes = 8;

using Sink = std::function<void(std::string_view)>;

class Writer {
 public:
  explicit Writer(const Sink& sink) : sink_(sink) {
    if (!hash_) throw std::bad_alloc();
    XXH3_64bits_reset(hash_.get());
  }

  void bytes(const void* data, std::size_t size) {
    XXH3_64bits_update(hash_.get(), data, size);
    if (pending_.size() + size > kBufferBytes) flush();
    if (size > kBufferBytes) {
      sink_({static_cast<const char*>(data), size});
    } else if (size > 0) {
      pending_.append(static_cast<const char*>(data), size);
    }
  }

  template <class T>
  void value(const T& item) {
    bytes(&item, sizeof item);
  }

  /// A list that is not `wanted` is written as empty.
  template <class Array>
  void array(const Array& items, bool wanted = true) {
    const std::size_t count = wanted ? items.size() : 0;
    value<std::uint64_t>(count);
    bytes(items.data(), count * sizeof(items[0]));
  }

  void finish() {
    value(XXH3_64bits_digest(hash_.get()));
    flush();
  }

 private:
  static constexpr std::size_t kBufferBytes = std::size_t{1} << 20;

  void flush() {
    sink_(pending_);
    pending_.clear();
  }

  const Sink& sink_;
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash_{XXH3_createState(),
                                                                 &XXH3_freeState};
  std::string pending_;
};

void encode(const Checkpoint& checkpoint, bool with_sums, const Sink& sink) {
  Writer out(sink);
  out.bytes(kMagic.data(), kMagic.size());
  out.value(kVersion);
  out.value(checkpoint.fingerprint);
  out.array(checkpoint.producer);
  out.value<std::int64_t>(std::ssize(checkpoint.entries));
  for (const Entry& entry : checkpoint.entries) {
    out.value(entry.columns);
    out.value(entry.floor);
    out.array(entry.values, with_sums);
  }
  out.value(checkpoint.sizes);
  out.value<std::int64_t>(std::ssize(checkpoint.orders));
  for (const std::vector<Row>& order : checkpoint.orders) out.array(order);
  out.value<std::int64_t>(std::ssize(checkpoint.partials));
  for (const Partial& partial : checkpoint.partials) {
    out.array(partial.done);
    out.array(partial.unit_exponents);
    out.array(partial.words, with_sums);
  }
  out.finish();
}

class Reader {
 public:
  Reader(std::string_view bytes, const std::string& path) : rest_(bytes), path_(path) {}

  void expect(bool sound) const {
    if (!sound) throw InputError(unusable_checkpoint(path_, "is damaged"));
  }

  template <class T>
  T value() {
    T item{};
    take(&item, sizeof item);
    return item;
  }

  /// The length of a list whose items take at least `item_bytes` each.
  std::size_t length(std::size_t item_bytes) {
    const auto count = value<std::uint64_t>();
    expect(count <= rest_.size() / item_bytes);
    return count;
  }

  template <class Array>
  void array(Array& items) {
    items.resize(length(sizeof(items[0])));
    take(items.data(), items.size() * sizeof(items[0]));
  }

  [[nodiscard]] std::size_t left() const { return rest_.size(); }

 private:
  void take(void* to, std::size_t size) {
    expect(size <= rest_.size());
    rest_.remove_prefix(rest_.copy(static_cast<char*>(to), size));
  }

  std::string_view rest_;
  const std::string& path_;
};

Partial read_partial(Reader& in) {
  Partial partial;
  in.array(partial.done);
  in.array(partial.unit_exponents);
  in.array(partial.words);
  in.expect(!partial.unit_exponents.empty() &&
            partial.words.size() % partial.unit_exponents.size() == 0);
  Index end = 0;
  for (const Range range : partial.done) {
    in.expect(range.begin >= end && range.end > range.begin);
    end = range.end;
  }
  for (const std::int64_t exponent : partial.unit_exponents) {
    in.expect(exponent > -(1 << 16) && exponent < 1 << 16);
  }
  return partial;
}

[[noreturn]] void fail_to_read(const std::string& path) {
  throw InputError(
      unusable_checkpoint(path, "cannot be read: " + std::generic_category().message(errno)));
}

}  // namespace

std::string unusable_checkpoint(const std::string& path, std::string_view reason) {
  return fmt::format(
      "the checkpoint {} {}. It was left as it is; delete it to start again, or name another file",
      path, reason);
}

Fingerprint fingerprint_of(std::string_view description) {
  const XXH128_hash_t hash = XXH3_128bits(description.data(), description.size());
  return {hash.low64, hash.high64};
}

std::optional<std::string> read_checkpoint(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_to_read(path);
  }
  if (!S_ISREG(status.st_mode)) throw InputError(unusable_checkpoint(path, "is not a plain file"));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             &std::fclose);
  if (!file) fail_to_read(path);
  // The head comes first, so that a large file of another kind is not read whole.
  std::string bytes(kHeadBytes, '\0');
  bytes.resize(std::fread(bytes.data(), 1, kHeadBytes, file.get()));
  if (!bytes.starts_with(kMagic)) {
    throw InputError(unusable_checkpoint(path, "is not a pairsum checkpoint, or is damaged"));
  }
  const auto version = Reader(std::string_view(bytes).substr(8), path).value<std::int64_t>();
  if (version != kVersion) {
    throw InputError(unusable_checkpoint(
        path, fmt::format("has format {}, but this release reads format {}", version, kVersion)));
  }
  bytes.resize(std::max<std::size_t>(status.st_size, kHeadBytes + kTailBytes));
  const std::size_t rest = bytes.size() - kHeadBytes;
  const bool whole = std::fread(bytes.data() + kHeadBytes, 1, rest, file.get()) == rest;
  const std::size_t covered = bytes.size() - kTailBytes;
  Reader tail(std::string_view(bytes).substr(covered), path);
  tail.expect(whole && tail.value<XXH64_hash_t>() == XXH3_64bits(bytes.data(), covered));
  return bytes;
}

Checkpoint parse_checkpoint(std::string_view bytes, const std::string& path) {
  Reader in(bytes.substr(kHeadBytes), path);
  Checkpoint checkpoint{.fingerprint = in.value<Fingerprint>()};
  in.array(checkpoint.producer);
  checkpoint.entries.resize(in.length(24));
  for (Entry& entry : checkpoint.entries) {
    entry.columns = in.value<Index>();
    entry.floor = in.value<double>();
    in.array(entry.values);
    in.expect(entry.columns > 0);
  }
  checkpoint.sizes = in.value<GridSizes>();
  checkpoint.orders.resize(in.length(8));
  for (std::vector<Row>& order : checkpoint.orders) in.array(order);
  checkpoint.partials.resize(in.length(24));
  for (Partial& partial : checkpoint.partials) partial = read_partial(in);
  in.expect(in.left() == kTailBytes);
  return checkpoint;
}

void write_checkpoint(const Checkpoint& checkpoint, AtomicFile& file) {
  encode(checkpoint, true, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

std::string outline_of(const Checkpoint& checkpoint) {
  std::string outline;
  encode(checkpoint, false, [&](std::string_view bytes) { outline += bytes; });
  return outline;
}

}  // namespace pairsum::engine
