#include "io/bytes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <limits>
#include <system_error>

#include "io/foreign.hpp"
#include "io/limits.hpp"
#include "io/message.hpp"

namespace pairsum::io {
namespace {

[[noreturn]] void cannot_read(const std::string& path) {
  const int code = errno;
  refuse(path, "cannot be read: {}", std::generic_category().message(code));
}

Bytes read_stream(const std::string& path, int descriptor) {
  constexpr std::size_t kChunk = 1 << 20;
  Buffer buffer(path);
  for (;;) {
    const ssize_t got = read(descriptor, buffer.extend(kChunk), kChunk);
    if (got < 0 && errno != EINTR) cannot_read(path);
    buffer.retract(kChunk - static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    if (got == 0) return std::move(buffer).finish();
  }
}

}  // namespace

void Bytes::release_pages() const {
  if (mapped) madvise(const_cast<char*>(data.data()), data.size(), MADV_DONTNEED);
}

Bytes load_file(const std::string& path) {
  const auto close_file = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) cannot_read(path);
  const int descriptor = fileno(file.get());
  struct stat status {};
  if (fstat(descriptor, &status) != 0) cannot_read(path);
  if (S_ISDIR(status.st_mode)) refuse_directory(path);
  if ((S_ISCHR(status.st_mode) && isatty(descriptor) == 0) || S_ISBLK(status.st_mode)) {
    refuse(path, "is a device; name a file or a pipe");
  }
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto size = static_cast<std::size_t>(status.st_size);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (start != MAP_FAILED) {
      const std::shared_ptr<void> owner(start, [size](void* at) { munmap(at, size); });
      return {{static_cast<const char*>(start), size}, owner, true};
    }
  }
  return read_stream(path, descriptor);
}

void Buffer::grow(std::size_t bytes) {
  const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::size_t capacity = std::min(memory, std::max(size_ + bytes, size_ + size_ / 4));
  void* grown = bytes > memory - size_ ? nullptr : std::realloc(data_.get(), capacity);
  if (grown == nullptr) {
    refuse(name_,
           "reading it takes {:.1f} GB or more, and that much memory is not available; save it "
           "as .npy, which is read in place",
           (static_cast<double>(size_) + static_cast<double>(bytes)) / 1e9);
  }
  std::ignore = data_.release();
  data_.reset(static_cast<char*>(grown));
  capacity_ = capacity;
}

Bytes Buffer::finish() && {
  const std::string_view data(data_.get(), size_);
  return {data, std::move(data_)};
}

std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<std::uint64_t>::max()
                                                : product;
}

void check_expansion(const std::string& name, std::uint64_t stored, std::uint64_t expanded) {
  if (expanded <= std::max(limits::kFreeExpansion, saturating_product(stored, limits::kRatio))) {
    return;
  }
  refuse(name,
         "{} stored bytes claim to expand to {}; beyond {} GiB the limit is {} times the stored "
         "size. If the data is real, save it uncompressed",
         stored, expanded, limits::kFreeExpansion >> 30, limits::kRatio);
}

}  // namespace pairsum::io
