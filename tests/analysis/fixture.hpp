// What the statistics' tests share: one context, and labels and sums made the plain way.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "analysis/rows.hpp"
#include "core/metric.hpp"
#include "core/reference.hpp"
#include "core/synthetic.hpp"
#include "engine/engine.hpp"
#include "pairsum/analysis.hpp"
#include "pairsum/error.hpp"
#include "support/hard_data.hpp"
#include "support/mpi_main.hpp"

namespace pairsum::test {

using Codes = std::vector<std::int64_t>;

class AnalysisTest : public testing::Test {
 protected:
  // A start on a GPU is slow, so a suite's tests share one.
  static void SetUpTestSuite() {
    shared = std::make_unique<Context>(MPI_COMM_WORLD, context_options());
  }
  static void TearDownTestSuite() { shared.reset(); }

  static const Context& context() { return *shared; }

  /// Only rank 0 has to pass data, so only it does.
  static MatrixView given(const Table& table) {
    return world_rank() == 0 ? table.view() : MatrixView{};
  }
  static Labels given(const Codes& labels) { return world_rank() == 0 ? labels : Labels{}; }

  /// A copy in the device's memory.
  static analysis::OwnedMatrix on_device(const Table& table) {
    Device& device = *engine::Runtime::of(context())->device;
    const Index bytes = std::ssize(table.values) * Index{sizeof(double)};
    analysis::OwnedMatrix copy{table.view(), device.allocate(bytes)};
    device.copy(copy.memory.get(), table.values.data(), bytes);
    device.wait();
    copy.view.data = copy.memory.get();
    copy.view.memory = device.is_host() ? Memory::host : Memory::device;
    return copy;
  }

 private:
  static inline std::unique_ptr<Context> shared;
};

inline Table column(std::vector<double> values) {
  return {std::ssize(values), 1, std::move(values)};
}

/// Shuffled labels from 0, each in use.
inline Codes random_labels(Index rows, Index groups) {
  Codes labels(rows);
  for (Index row = 0; row < rows; ++row) {
    labels[row] = row < groups ? row : static_cast<Index>(random_word(7, row) % groups);
  }
  return labels;
}

/// All of D, as the report says that it was computed.
inline Table distances(const Table& points, Metric metric, const Report& report) {
  Table table{points.rows, points.rows};
  for (const Exact& entry : reference_matrix({.points = points.view(),
                            .metric = metric,
                            .bandwidth = report.bandwidth.value_or(1),
                            .precision = report.precision})) {
    table.values.push_back(static_cast<double>(entry.value));
  }
  return table;
}

template <class Call>
void expect_refusal(const std::string& words, const Call& call) {
  try {
    call();
    ADD_FAILURE() << "accepted, instead of saying: " << words;
  } catch (const InputError& error) {
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

}  // namespace pairsum::test
