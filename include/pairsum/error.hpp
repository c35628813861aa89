#pragma once

#include <stdexcept>

#include "pairsum/export.hpp"

namespace pairsum {

/// A failure at run time. A collective call throws the same kind and message on every live rank.
class PAIRSUM_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Bad arguments or data. The message names the input, the place in it and the remedy.
class PAIRSUM_API InputError : public Error {
 public:
  using Error::Error;
};

/// `Options::should_stop` asked to stop. The checkpoint, if one was named, has been saved.
class PAIRSUM_API Stopped : public Error {
 public:
  using Error::Error;
};

}  // namespace pairsum
