#include "kernels/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace pairsum::test {
namespace {

std::vector<Range> strips_of(Index points, Index strip) {
  std::vector<Range> strips;
  for (Index begin = 0; begin < points; begin += strip) {
    strips.push_back({begin, std::min(begin + strip, points)});
  }
  return strips;
}

/// With symmetry a strip of columns meets the next half of the strips, cyclically, so that cells
/// lie on both sides of the diagonal.
std::vector<Task> cells_of(const Problem& problem, bool symmetric) {
  const auto rows = strips_of(problem.targets().rows, problem.shape().strip);
  const auto columns = strips_of(problem.sources().rows, problem.shape().strip);
  const Index count = std::ssize(rows);
  std::vector<Task> cells;
  for (Index c = 0; c < std::ssize(columns); ++c) {
    for (Index r = 0; r < count; ++r) {
      const Index ahead = (r - c + count) % count;
      if (!symmetric) {
        cells.push_back({rows[r], columns[c], Mirror::none});
      } else if (2 * ahead < count || (2 * ahead == count && r > c)) {
        cells.push_back({rows[r], columns[c], r == c ? Mirror::diagonal : Mirror::all});
      }
    }
  }
  return cells;
}

std::vector<Task> merged(const std::vector<Task>& tasks, Range Task::*along, Range Task::*across) {
  std::vector<Task> result;
  for (const Task& task : tasks) {
    const auto before = std::ranges::find_if(result, [&](const Task& other) {
      return other.mirror == task.mirror && other.*across == task.*across &&
             (other.*along).end == (task.*along).begin;
    });
    if (before == result.end()) {
      result.push_back(task);
    } else {
      ((*before).*along).end = (task.*along).end;
    }
  }
  return result;
}

std::vector<Task> parts_of(const std::vector<Task>& cells) {
  std::vector<Task> parts;
  for (const auto& [rows, columns, mirror] : cells) {
    for (Index i = rows.begin; i < rows.end; i += kStripUnit) {
      for (Index j = columns.begin; j < columns.end; j += kPanel) {
        parts.push_back({{i, std::min(i + kStripUnit, rows.end)},
                         {j, std::min(j + kPanel, columns.end)},
                         mirror});
      }
    }
  }
  return parts;
}

std::vector<Task> tasks_of(const Problem& problem, const Plan& plan) {
  std::vector<Task> cells = cells_of(problem, plan.symmetric);
  std::erase_if(cells, [&](const Task& cell) { return cell.targets.begin < plan.first_target; });
  if (plan.grouping == Grouping::parts) return parts_of(cells);
  if (plan.grouping == Grouping::tall) cells = merged(cells, &Task::targets, &Task::sources);
  if (plan.grouping <= Grouping::wide) return merged(cells, &Task::sources, &Task::targets);
  std::ranges::reverse(cells);
  return cells;
}

Range positions_with(std::span<const std::int32_t> labels, Range wanted) {
  return {std::ranges::lower_bound(labels, wanted.begin) - labels.begin(),
          std::ranges::lower_bound(labels, wanted.end) - labels.begin()};
}

}  // namespace

std::string Plan::description() const {
  constexpr std::array kNames{"tall", "wide", "cells", "calls", "parts"};
  return fmt::format("{} {}{}{}", symmetric ? "both" : "rows",
                     kNames.at(static_cast<std::size_t>(grouping)),
                     batch == 0 ? "" : fmt::format(" batch={}", batch),
                     first_target == 0 ? "" : fmt::format(" from={}", first_target));
}

Runner::Runner(Device& device, const Problem& problem, const std::string& kernel)
    : device_(device),
      problem_(problem),
      real_bytes_(problem.geometry().precision == Precision::f32 ? 4 : 8) {
  Geometry geometry = problem.geometry();
  geometry.kernel = kernel.substr(0, kernel.find('+'));
  geometry.local_centres = kernel.ends_with("+local");
  // Room for 3 x 3 cells at most, so that larger problems take several regions.
  geometry.table_bytes = 18 * geometry.strip * real_bytes_;
  kernel_ = device.make_kernel(geometry);
  if (kernel_->packed_bytes() % 128 != 0) throw std::logic_error("packed panels are misaligned");
  columns_.whole = upload_points(problem.sources(), {0, problem.sources().rows},
                                 upload_centres(problem.sources()));
  rows_.whole = problem.shape().targets == 0
                    ? columns_.whole
                    : upload_points(problem.targets(), {0, problem.targets().rows},
                                    upload_centres(problem.targets()));
}

Buffer Runner::upload(const void* data, Index bytes) {
  Buffer buffer = device_.allocate(bytes);
  device_.copy(buffer.get(), data, bytes);
  device_.wait();
  return buffer;
}

Buffer Runner::upload_reals(const std::vector<double>& values) {
  if (real_bytes_ == 8) return upload(values.data(), std::ssize(values) * 8);
  const std::vector<float> narrow(values.begin(), values.end());
  return upload(narrow.data(), std::ssize(narrow) * 4);
}

const void* Runner::by_position(std::vector<double> values, double padding) {
  values.resize(round_up(std::ssize(values), kPanel), padding);
  return buffers_.emplace_back(upload_reals(values)).get();
}

std::vector<float> Runner::screened_norms() {
  std::vector<float> norms(round_up(problem_.targets().rows, kPanel));
  const auto* packed = static_cast<const std::byte*>(rows_.whole.packed);
  for (Index i = 0; i < std::ssize(norms); i += kPanel, packed += kernel_->packed_bytes()) {
    device_.copy(&norms[i], packed, kPanel * sizeof(float));
  }
  device_.wait();
  return norms;
}

/// Any centre must do. This one is the strip's middle point.
const double* Runner::upload_centres(const Table& table) {
  std::vector<double> centres;
  for (const Range strip : strips_of(table.rows, problem_.shape().strip)) {
    for (Index k = 0; k < table.columns; ++k)
      centres.push_back(table((strip.begin + strip.end) / 2, k));
  }
  return data_of<double>(buffers_.emplace_back(upload(centres.data(), std::ssize(centres) * 8)));
}

Panels Runner::upload_points(const Table& table, Range positions, const double* centres) {
  const Index padded = round_up(positions.size(), kPanel);
  std::vector<double> exact(padded * table.columns);
  for (Index k = 0; k < table.columns; ++k) {
    for (Index i = 0; i < padded; ++i) {
      exact[exact_offset(i, k, table.columns)] =
          table(std::min(positions.begin + i, positions.end - 1), k);
    }
  }
  Panels points{positions, buffers_.emplace_back(upload_reals(exact)).get(), nullptr, centres};
  if (const Index bytes = padded / kPanel * kernel_->packed_bytes(); bytes > 0) {
    // NaN in every floating-point type, so that whatever `pack` leaves out shows.
    const std::vector<std::uint8_t> poison(bytes, 0xff);
    points.packed = buffers_.emplace_back(upload(poison.data(), bytes)).get();
  }
  kernel_->pack(points);
  return points;
}

void Runner::upload_strips(const Table& table, Side& side) {
  if (!side.strips.empty()) return;
  for (const Range strip : strips_of(table.rows, problem_.shape().strip)) {
    side.strips.push_back(upload_points(table, strip, side.whole.centres));
  }
}

void Runner::call_kernel(Product product, const Plan& plan) {
  std::vector<Task> tasks = tasks_of(problem_, plan);
  for (Task& task : tasks) {
    if (task.mirror == Mirror::diagonal && std::holds_alternative<CollectNear>(product.epilogue))
      task.mirror = Mirror::none;
  }
  if (plan.grouping != Grouping::calls) {
    kernel_->multiply(product, tasks);
    return;
  }
  upload_strips(problem_.targets(), rows_);
  upload_strips(problem_.sources(), columns_);
  for (const Task& task : tasks) {
    product.targets = rows_.strips[task.targets.begin / problem_.shape().strip];
    product.sources = columns_.strips[task.sources.begin / problem_.shape().strip];
    kernel_->multiply(product, {&task, 1});
  }
}

Limbs Runner::multiply(const Table& weights, const Plan& plan,
                       std::span<const std::int32_t> labels) {
  // The two strides differ from each other and from the points, so that none can stand in.
  const Index targets = problem_.targets().rows;
  const Index stride = round_up(targets, kPanel) + kPanel;
  const Index weight_stride = round_up(weights.rows, kPanel) + 2 * kPanel;
  const Index total = labels.empty() ? weights.columns : labels.back() + 1;
  const Index column_words = stride * real_bytes_ / 4;

  std::vector<double> transposed(weights.columns * weight_stride);
  for (Index c = 0; c < weights.columns; ++c) {
    for (Index j = 0; j < weights.rows; ++j) transposed[c * weight_stride + j] = weights(j, c);
  }
  const Buffer device_weights = upload_reals(transposed);
  std::vector<std::int32_t> padded_labels(labels.begin(), labels.end());
  padded_labels.resize(round_up(weights.rows, kPanel), total - 1);
  const Buffer device_labels = upload(padded_labels.data(), std::ssize(padded_labels) * 4);

  // An unused column lies before the sums and another after them.
  std::vector<std::int64_t> words((total + 2) * column_words);
  const Buffer sums = upload(words.data(), std::ssize(words) * 8);
  const Index batch = plan.batch == 0 ? total : plan.batch;
  for (Index first = 0; first < total; first += batch) {
    const Index count = std::min(batch, total - first);
    const Sums own{data_of<std::int64_t>(sums) + (first + 1) * column_words, stride};
    Product product{rows_.whole, columns_.whole};
    if (labels.empty()) {
      product.epilogue = WeightedSum{device_weights.get() + first * weight_stride * real_bytes_,
                                     weight_stride, count, weights.columns, own};
    } else {
      product.epilogue = SumByLabel{.weights = device_weights.get(),
                                    .labels = data_of<std::int32_t>(device_labels),
                                    .wanted = {first, first + count},
                                    .labelled = positions_with(labels, {first, first + count}),
                                    .sums = own};
    }
    call_kernel(product, plan);
  }
  device_.copy(words.data(), sums.get(), std::ssize(words) * 8);
  device_.wait();

  const auto any = [](const auto& begin, Index size) {
    return std::any_of(begin, begin + size, [](std::int64_t word) { return word != 0; });
  };
  if (any(words.begin(), column_words) || any(words.rbegin(), column_words)) {
    throw std::logic_error("the kernel wrote before or after its columns of sums");
  }
  Limbs limbs{stride, {words.begin() + column_words, words.end() - column_words}};
  for (auto limb = limbs.words.begin(); limb != limbs.words.end(); limb += stride) {
    std::fill(limb + targets, limb + stride, 0);
  }
  return limbs;
}

}  // namespace pairsum::test
