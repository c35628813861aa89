// What the engine's tests share. Every rank runs every test, with the same data.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "pairsum/error.hpp"
#include "support/hard_data.hpp"
#include "support/mpi_main.hpp"

namespace pairsum::test {

/// Contexts are slow to make on a GPU, so all tests share two. They end just before MPI does.
const Context& world();
const Context& alone();

/// What the contexts have said since the last call, on rank 0.
std::string take_messages();

/// The kernel that takes the N² path and the Gram form on the back end under test. On a GPU,
/// PAIRSUM_TEST_GRAM_KERNEL may name it.
std::string gram_kernel();

struct Result {
  std::vector<double> y{};
  double total = 0;
  Report report{};
};

struct Inputs {
  Table points{};
  Table alpha{};    ///< Ones, if empty.
  Table targets{};  ///< The points, if empty.
};

Result multiply(const Context& context, const Inputs& inputs, const Options& options = {});

/// Holds up to about 40 rows of y to the promised bound, on rank 0.
void expect_accurate(const Result& result, const Inputs& inputs, const Options& options);

testing::AssertionResult same_bits(const std::vector<double>& a, const std::vector<double>& b);
void expect_same_bits(const Result& a, const Result& b);

/// The least `Options::memory_limit` that `work` accepts, to within 5%.
Index least_limit(const std::function<void(Index limit)>& work);

/// Whether `work` throws an `InputError` whose message has all these parts.
testing::AssertionResult refuses(const std::function<void()>& work,
                                 std::initializer_list<std::string> parts);

}  // namespace pairsum::test
