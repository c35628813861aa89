// The back end under test: the environment's PAIRSUM_TEST_BACKEND, "cpu" (the default) or "cuda".
#pragma once

#include <gtest/gtest.h>

namespace pairsum::test {

/// Throws if the variable names no back end.
bool on_gpu();

/// A fixture whose tests are skipped when the back end is "cuda" and there is no GPU.
class BackendTest : public testing::Test {
 protected:
  void SetUp() override;
};

}  // namespace pairsum::test
