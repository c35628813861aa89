// The rows that a verification looks at. Every rank gets a copy of those, and sets them against its
// own points. All calls that take a `Method` are collective if it has ranks.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "analysis/bounds.hpp"
#include "analysis/verify.hpp"
#include "core/element.hpp"
#include "core/synthetic.hpp"

namespace pairsum::analysis {

/// Up to `wanted` of [0, count): the first, the last, and one from each stretch between them.
inline std::vector<Index> sample(Index count, Index wanted) {
  const Index taken = std::min(count, wanted);
  std::vector<Index> chosen;
  for (Index i = 0; i < taken; ++i) {
    const Index begin = i * count / taken;
    const auto length = static_cast<std::uint64_t>((i + 1) * count / taken - begin);
    chosen.push_back(begin + static_cast<Index>(random_word(0, i) % length));
  }
  chosen.front() = 0;
  chosen.back() = count - 1;
  return chosen;
}

/// Calls `see` with each rank's items, in rank order.
template <class T, class See>
void for_each_rank(const Method& method, const std::vector<T>& own, const See& see) {
  if (method.ranks == nullptr) return see(own);
  const std::string bytes(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T));
  for (const std::string& part : method.ranks->allgather(bytes, "verifying")) {
    std::vector<T> items(part.size() / sizeof(T));
    part.copy(reinterpret_cast<char*>(items.data()), part.size());
    see(items);
  }
}

template <class T>
std::vector<T> of_all_ranks(const Method& method, const std::vector<T>& own) {
  std::vector<T> all;
  for_each_rank(method, own, [&](const std::vector<T>& part) {
    all.insert(all.end(), part.begin(), part.end());
  });
  return all;
}

/// Combines the ranks' lists, which are equally long, item by item.
template <class T, class Combine = std::plus<>>
std::vector<T> merged(const Method& method, const std::vector<T>& own, Combine combine = {}) {
  std::vector<T> all(own.size());
  bool first = true;
  for_each_rank(method, own, [&](const std::vector<T>& part) {
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = first ? part[i] : combine(all[i], part[i]);
    first = false;
  });
  return all;
}

inline Exact operator+(const Exact& a, const Exact& b) {
  return {a.value + b.value, a.scale + b.scale};
}

/// The rows of an array, of which this rank has its `own`.
struct Spread {
  Spread(const Method& method, Index rows) {
    const std::vector<Index> counts = of_all_ranks(method, std::vector{rows});
    const int rank = method.ranks != nullptr ? method.ranks->rank() : 0;
    own.begin = std::reduce(counts.begin(), counts.begin() + rank);
    own.end = own.begin + rows;
    count = std::reduce(counts.begin(), counts.end());
  }

  [[nodiscard]] bool has(Index row) const { return row >= own.begin && row < own.end; }

  Range own{};
  Index count = 0;
};

/// Some rising `rows` of an array with `width` values in a row, of which this rank has `count`.
template <class Get, class T = std::decay_t<std::invoke_result_t<Get, Index, Index>>>
std::vector<T> picked(const Method& method, const std::vector<Index>& rows, Index count,
                      Index width, const Get& get) {
  const Spread spread(method, count);
  std::vector<T> own;
  for (const Index row : rows) {
    for (Index at = 0; at < width && spread.has(row); ++at)
      own.push_back(get(row - spread.own.begin, at));
  }
  return of_all_ranks(method, own);
}
template <class T>
std::vector<T> picked(const Method& method, const std::vector<Index>& rows,
                      std::span<const T> values, Index width = 1) {
  return picked(method, rows, std::ssize(values) / std::max<Index>(width, 1), width,
                [&](Index row, Index at) { return values[row * width + at]; });
}

/// Where some ranks have no rows, and so no shape.
inline Index columns_of(const Method& method, const MatrixView& view) {
  return merged(method, std::vector{view.data == nullptr ? 0 : view.columns}, std::ranges::max)[0];
}

/// As many rows as take the reference about a second, if a pair costs `more` beside its features.
inline Index rows_to_check(const Method& method, const MatrixView& points, Index more = 1) {
  const Index cost =
      Spread(method, points.rows).count * (columns_of(method, points) + more + kFormulaCost);
  return std::clamp<Index>(300'000'000 / cost, 8, 256);
}

struct Sample {
  /// Of some rising rows.
  Sample(const Method& method, const MatrixView& targets, std::vector<Index> chosen)
      : rows(std::move(chosen)),
        values(picked(method, rows, targets.rows, columns_of(method, targets), Elements(targets))) {
  }
  Sample(const Method& method, const MatrixView& targets, Index wanted)
      : Sample(method, targets, sample(Spread(method, targets.rows).count, wanted)) {}

  [[nodiscard]] Index size() const { return std::ssize(rows); }
  [[nodiscard]] MatrixView view() const {
    return matrix_view(values.data(), size(), std::ssize(values) / size());
  }

  /// Calls `work` for each, by its place here, on several threads.
  template <class Work>
  void for_each(const Method& method, const Work& work) const {
#pragma omp parallel for schedule(dynamic) num_threads(method.threads)
    for (Index i = 0; i < size(); ++i) work(i);
  }

  std::vector<Index> rows;
  std::vector<double> values;
};

/// A row as the precision holds it.
template <class Real>
void read_row(const MatrixView& view, Index row, Precision precision, std::vector<Real>& point) {
  const Elements elements(view);
  point.resize(view.columns);
  for (Index f = 0; f < view.columns; ++f) {
    const double value = elements(row, f);
    point[f] = precision == Precision::f32 ? static_cast<float>(value) : value;
  }
}

}  // namespace pairsum::analysis
