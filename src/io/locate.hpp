// From an input's name to its files.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "io/format.hpp"

namespace pairsum::io {

struct Location {
  std::string path;
  std::string part{};  ///< The NAME of FILE:NAME.
  std::pair<dev_t, ino_t> identity{};
  std::vector<std::string> matches{};  ///< In natural order, if `path` is a pattern of several.

  bool is_same(const Location& other) const {
    return identity == other.identity && matches == other.matches;
  }
};

/// Refuses an input that names no file.
Location locate(const Input& input);

}  // namespace pairsum::io
