#include "engine/tools.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <array>
#include <cmath>

#include "pairsum/error.hpp"

namespace pairsum::engine {
namespace {

/// Enough to keep up with a GPU's link to the host.
constexpr int kMostCopyThreads = 8;

double element_of(const Team& team, const MatrixView& view, Index row, Index column) {
  if (view.memory == Memory::host) return Elements(view)(row, column);
  MatrixView element = view;
  std::array<char, 8> bytes{};
  const auto* start = static_cast<const char*>(view.data);
  team.device->copy(bytes.data(), start + row * view.row_stride + column * view.column_stride,
                    element_bytes(view.type));
  team.device->wait();
  element.data = bytes.data();
  return Elements(element)(0, 0);
}

}  // namespace

void convert_on_host(const Team& team, ConvertRows step) {
  step.run = 8192;
  const Index count = step.indices();
  const int cores = team.members[team.group->rank()].device.threads;
  [[maybe_unused]] const int threads =
      cores > 0 ? cores : std::min(omp_get_max_threads(), kMostCopyThreads);
#pragma omp parallel for num_threads(threads) firstprivate(step) if (count > 16)
  for (Index i = 0; i < count; ++i) step(i);
}

void enter(const Team& team, const std::function<void()>& work) {
  team.group->guard([&] {
    team.device->activate();
    work();
  });
}

void refuse(const Team& team, const std::string& message) {
  team.group->agree("refusing the input", [&] { throw InputError(message); });
  throw InputError(message);
}

Index greatest_of(const Team& team, Index value, std::string_view what) {
  team.group->allreduce(&value, 1, comm::Reduce::max, what);
  return value;
}

Index least_of(const Team& team, Index value, std::string_view what) {
  return ~greatest_of(team, ~value, what);
}

bool all_equal(const Team& team, std::int64_t value, std::string_view what) {
  std::array<std::int64_t, 2> most{value, ~value};
  team.group->allreduce(most.data(), 2, comm::Reduce::max, what);
  return most[0] == ~most[1];
}

std::string corruption_message(const std::string& data) {
  return "the checksum of " + data +
         " is wrong: memory or a link is faulty; run `pairsum selftest` on these nodes";
}

void refuse_overflow(const Team& team) {
  refuse(team, "the result overflows float64; scale the points or alpha down");
}

Buffer allocate_together(const Team& team, Index bytes, const std::string& purpose) {
  Buffer buffer;
  team.group->agree("allocating memory", [&] {
    try {
      buffer = allocate<std::byte>(*team.device, bytes);
    } catch (const Error& error) {
      throw InputError(fmt::format(
          "too little memory on rank {} for {} ({}): {}; free some, or use more ranks with "
          "--distribution sharded",
          team.group->rank(), purpose, describe_bytes(bytes), error.what()));
    }
  });
  return buffer;
}

void check_view(const MatrixView& view, const std::string& role) {
  if (view.rows <= 0 || view.columns <= 0) {
    throw InputError(fmt::format("{} is empty ({} x {}); pass at least one row and one column",
                                 name_of(view, role), view.rows, view.columns));
  }
  if (view.data == nullptr) {
    throw InputError(fmt::format("{} has a null data pointer on rank 0, whose matrices count",
                                 name_of(view, role)));
  }
}

std::string bad_value_message(const Team& team, const MatrixView& view, const std::string& role,
                              Index row, Index column) {
  if (team.group->rank() != 0) return {};
  const double value = element_of(team, view, row, column);
  const std::string place =
      fmt::format("{}: row {}, column {} (counting from 0)", name_of(view, role), row, column);
  if (std::isfinite(value)) {
    return fmt::format("{} is {}, too large for float32; use --precision f64 or rescale the data",
                       place, value);
  }
  return fmt::format("{} is {}; remove that row or replace the value", place,
                     std::isnan(value) ? "NaN" : "infinite");
}

std::int64_t checksum_of(const Team& team, const MatrixView& view, Range rows) {
  ConvertRows step{.from = Elements(view), .rows = rows, .columns = view.columns};
  if (view.memory == Memory::device) {
    const Buffer sum = zeroed<std::int64_t>(*team.device, 1);
    step.checksum = data_of<std::int64_t>(sum);
    run(*team.device, step);
    return download<std::int64_t>(*team.device, sum.get(), 1)[0];
  }
  std::int64_t sum = 0;
  step.checksum = &sum;
  const Index rows_at_once = ceil_div(Index{1} << 22, view.columns);
  for (Index row = rows.begin; row < rows.end; row += rows_at_once) {
    step.rows = {row, std::min(row + rows_at_once, rows.end)};
    convert_on_host(team, step);
    team.group->pulse("reading the input");
  }
  return sum;
}

long double value_of(const Total& total) {
  // The whole may pass 128 bits, so its halves are carried apart.
  const Wide base = Wide{1} << 32;
  const Wide low = total.digits[1] * base + total.digits[0];
  const Wide high = total.digits[3] * base + total.digits[2] + (low >> 64);
  const auto rest = static_cast<long double>(static_cast<std::uint64_t>(low));
  return (static_cast<long double>(high) * 0x1p64L + rest) / kFractionUnits;
}

std::string describe_bytes(Index bytes) {
  constexpr std::array<const char*, 5> kUnits{"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{:.4g} {}", size, kUnits.at(unit));
}

}  // namespace pairsum::engine
