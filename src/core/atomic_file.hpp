// A file that is either written whole or left as it was.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/descriptor.hpp"

namespace pairsum {

/// The name at the end of a chain of links, which need not exist yet. Empty if the chain names an
/// open descriptor: renaming over that file would detach it from whoever opened it.
std::string follow_links(std::string path);

/// Whether it is a name such as /dev/stdout or /dev/fd/1.
bool streams_to_standard_output(const std::string& path);

/// How the names of the hidden files that belong to `target` begin, as in "runs/.y.npy.pairsum-".
std::string hidden_beside(const std::string& target);

/// Removes the temporaries of `target` that killed writers left. It reads the whole directory.
void remove_abandoned_temporaries(const std::string& target);

/// Bytes go to a temporary in the target's directory, which `commit` syncs and renames over the
/// target. Without a commit the target is untouched and no temporary remains; one that a
/// killed process leaves is removed by the next writer of the same target.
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

  /// The name under which other processes can write their parts of this version, before `prepare`.
  /// A file that is written in place has none.
  std::string share();

  /// Does all of `commit` that a full disk can fail. Prepare each of several files before any is
  /// committed, and they are all replaced or none is.
  void prepare();

  /// Publishes what was written, or throws Error. A later `write` starts a new version.
  void commit();

  /// Drops what was written.
  void discard() noexcept;

  const std::string& path() const { return path_; }
  /// The path with links followed. Empty if it is written in place.
  const std::string& target() const { return target_; }

 private:
  bool open();
  void begin_version();
  [[noreturn]] void fail();

  std::string path_;
  std::string target_;
  std::string temporary_;  ///< Empty while the temporary has no name.
  Descriptor file_;
};

/// What one process writes of a version that an `AtomicFile` shares. A failure throws Error.
struct FilePart {
  void write(std::string_view bytes, std::size_t offset) const;
  void finish() const;

  Descriptor shared;
  std::string path;  ///< For messages.
};

}  // namespace pairsum
