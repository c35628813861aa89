// A file that is either written whole or left as it was.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace pairsum {

/// The name at the end of a chain of links, which need not exist yet. Empty if the chain names an
/// open descriptor: renaming over that file would detach it from whoever opened it.
std::string follow_links(std::string path);

/// Whether it is a name such as /dev/stdout or /dev/fd/1.
bool streams_to_standard_output(const std::string& path);

/// Bytes go to a temporary in the target's directory, which `commit` syncs and renames over the
/// target. Without a commit the target is untouched and no temporary remains.
///
/// A symbolic link is followed, and an existing file keeps its mode. What cannot be replaced (a
/// device, a FIFO, /dev/stdout) is written in place.
class AtomicFile {
 public:
  /// Throws InputError unless `path` can be written. Nothing is on disk before the first `write`,
  /// so construct it before a long computation.
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Unbuffered. On failure, as on a full disk, drops what was written and throws Error.
  void write(const void* data, std::size_t bytes);
  void write(std::string_view text) { write(text.data(), text.size()); }

  /// Publishes what was written, or throws Error. A later `write` starts a new version.
  void commit();

  const std::string& path() const { return path_; }

 private:
  bool open();
  void discard() noexcept;
  [[noreturn]] void fail();

  std::string path_;
  std::string target_;     ///< `path_` with links followed; empty when written in place.
  std::string temporary_;  ///< Empty while the temporary has no name.
  int descriptor_ = -1;
};

}  // namespace pairsum
