#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "pairsum/error.hpp"

namespace pairsum::test {

/// Succeeds if `work` throws a `Kind` whose message contains each of `parts`.
template <class Kind = Error>
testing::AssertionResult throws(const std::function<void()>& work,
                                std::initializer_list<std::string> parts) {
  try {
    work();
  } catch (const Kind& error) {
    for (const std::string& part : parts) {
      if (std::string(error.what()).find(part) != std::string::npos) continue;
      return testing::AssertionFailure() << "'" << part << "' is not in: " << error.what();
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace pairsum::test
