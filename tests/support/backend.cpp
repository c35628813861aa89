#include "support/backend.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "cuda/cuda.hpp"

namespace pairsum::test {

bool on_gpu() {
  const char* value = std::getenv("PAIRSUM_TEST_BACKEND");
  const std::string name = value == nullptr || *value == '\0' ? "cpu" : value;
  if (name != "cpu" && name != "cuda") {
    throw std::invalid_argument("PAIRSUM_TEST_BACKEND is '" + name + "'; set it to cpu or cuda");
  }
  return name == "cuda";
}

void BackendTest::SetUp() {
  if (!on_gpu()) return;
  static const cuda::Inventory inventory = cuda::inventory();
  // CTest recognises these words: see pairsum_mark_gpu_tests.
  if (inventory.devices.empty()) GTEST_SKIP() << "no GPU to test on: " << inventory.why_none;
}

}  // namespace pairsum::test
