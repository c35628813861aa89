// Refusing too many points from a file's header, before memory is spent on them.
#pragma once

#include "io/read.hpp"
#include "pairsum/options.hpp"

namespace pairsum::cli {

/// A function for `io::Request::admit`.
class Admission {
 public:
  /// The other points are pooled with the points if they are a second sample, not targets.
  Admission(Precision precision, bool pooled) : precision_(precision), pooled_(pooled) {}

  void operator()(const io::PointCount& count);

 private:
  Precision precision_;
  bool pooled_;
  io::PointCount points_{};
  io::PointCount other_{.file = {}, .narrow = true};
};

}  // namespace pairsum::cli
