// An open file, and the lock that shows that its writer is alive.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <utility>

// Linux has had these since 3.15, but the C library that the wheel is built for does not name them.
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

namespace pairsum {

class Descriptor {
 public:
  /// Owns `number`, unless it is negative.
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() { reset(); }

  /// For a look at a file of another process. It neither follows a link nor waits for a FIFO.
  static Descriptor inspect(const std::string& path) {
    return Descriptor(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  }

  void reset(int number = -1) {
    if (number_ >= 0) close(number_);
    number_ = number;
  }

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }

  /// The lock is fcntl's, because some cluster file systems keep flock's within one host. It ends
  /// with the last duplicate of this descriptor, and so with a killed process. Returns false where
  /// the file system has no locks.
  bool lock() const {
    struct flock whole {};
    whole.l_type = F_WRLCK;
    return fcntl(number_, F_OFD_SETLK, &whole) == 0;
  }

  [[nodiscard]] bool is_locked_by_another() const {
    struct flock whole {};
    whole.l_type = F_RDLCK;
    return fcntl(number_, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
  }

 private:
  int number_;
};

}  // namespace pairsum
