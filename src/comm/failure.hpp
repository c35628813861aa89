// An error in a form that can travel between ranks.
#pragma once

#include <cstdint>
#include <string>

#include "pairsum/error.hpp"

namespace pairsum::comm {

/// A rank destroyed its context too early. Its own error, if it has one, explains more.
class RankLeft : public Error {
 public:
  using Error::Error;
};

struct Failure {
  enum class Kind : std::int8_t { runtime, input, stopped, rank_left };

  Kind kind = Kind::runtime;
  std::string message{};
  /// The exception is none of ours, such as a callback's. Its own rank rethrows it unchanged.
  bool foreign = false;

  /// Describes the exception being handled. `place` is added to failures at run time, whose cause
  /// may lie with one host.
  static Failure current(const std::string& place);

  [[noreturn]] void raise() const;
};

}  // namespace pairsum::comm
