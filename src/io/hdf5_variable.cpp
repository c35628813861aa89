#include "io/hdf5_variable.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/element.hpp"
#include "io/select.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

using Kind = Entry::Kind;

/// NetCDF's conventions for storing values in fewer bits, and for gaps.
class Packing {
 public:
  Packing(const Hdf5File& file, const std::string& name, ElementType type)
      : scale_(first_or(file.numbers_of(name, "scale_factor"), 1)),
        offset_(first_or(file.numbers_of(name, "add_offset"), 0)),
        fills_(file.numbers_of(name, "_FillValue")) {
    // Without the attribute the library's default applies, except to bytes.
    if (fills_.empty() && element_bytes(type) > 1 &&
        !file.attribute("/", "_NCProperties").empty()) {
      if (const auto fill = file.fill_value(name)) fills_.push_back(*fill);
    }
    for (const double fill : file.numbers_of(name, "missing_value")) {
      fills_.push_back(type == ElementType::f32 ? static_cast<float>(fill) : fill);
    }
    if (is_one_of(file.attribute(name, "_Unsigned"), {"true"}) && !is_float(type)) {
      wrap_ = std::ldexp(1.0, 8 * element_bytes(type));
    }
    const std::vector<double> range = file.numbers_of(name, "valid_range");
    least_ = range.size() == 2 ? range[0] : first_or(file.numbers_of(name, "valid_min"), least_);
    most_ = range.size() == 2 ? range[1] : first_or(file.numbers_of(name, "valid_max"), most_);
    for (double* bound : {&least_, &most_}) {
      if (type == ElementType::f32) *bound = static_cast<float>(*bound);
      if (std::isfinite(*bound)) *bound = unwrapped(*bound);
    }
  }

  [[nodiscard]] bool is_scaled() const { return scale_ != 1 || offset_ != 0; }
  [[nodiscard]] bool changes_values() const { return is_scaled() || wrap_ != 0; }
  [[nodiscard]] bool has_gaps() const {
    return !fills_.empty() || std::isfinite(least_) || std::isfinite(most_);
  }
  [[nodiscard]] bool is_fill(double stored) const {
    return std::find(fills_.begin(), fills_.end(), stored) != fills_.end();
  }
  /// The valid range is that of the values before they are unpacked.
  [[nodiscard]] bool is_gap(double stored) const {
    return is_fill(stored) || unwrapped(stored) < least_ || unwrapped(stored) > most_;
  }
  [[nodiscard]] double value_of(double stored) const {
    return is_gap(stored) ? NAN : unwrapped(stored) * scale_ + offset_;
  }
  [[nodiscard]] std::string describe_gap(double stored) const {
    return is_fill(stored) ? fmt::format("the fill value {}", stored)
                           : fmt::format("{}, outside the valid range of {} to {}",
                                         unwrapped(stored), least_, most_);
  }
  [[nodiscard]] std::string formula() const {
    return fmt::format("unpacked with scale_factor {} and add_offset {}", scale_, offset_);
  }

 private:
  [[nodiscard]] double unwrapped(double stored) const {
    return stored < 0 ? stored + wrap_ : stored;
  }
  static double first_or(const std::vector<double>& values, double otherwise) {
    return values.empty() ? otherwise : values.front();
  }
  static bool is_float(ElementType type) {
    return type == ElementType::f32 || type == ElementType::f64;
  }

  double scale_;
  double offset_;
  double wrap_ = 0;  ///< Added to negative integers that stand for unsigned ones.
  double least_ = -HUGE_VAL;
  double most_ = HUGE_VAL;
  std::vector<double> fills_;
};

/// The row and column of the first missing value.
std::optional<std::pair<Index, Index>> find_gap(const MatrixView& view, const Packing& packing) {
  const Elements at(view);
  for (Index row = 0; row < view.rows && packing.has_gaps(); ++row) {
    for (Index column = 0; column < view.columns; ++column) {
      if (packing.is_gap(at(row, column))) return std::pair(row, column);
    }
  }
  return std::nullopt;
}

Matrix unpacked(const Matrix& stored, const Packing& packing) {
  const MatrixView view = held_rows(stored);
  const Elements at(view);
  Buffer buffer(view.name);
  for (Index row = 0; row < view.rows; ++row) {
    for (Index column = 0; column < view.columns; ++column) {
      const double value = packing.value_of(at(row, column));
      std::memcpy(buffer.extend(sizeof value), &value, sizeof value);
    }
  }
  refuse_rounded_integers(view);
  Shape shape{static_cast<std::uint64_t>(stored.view.rows)};
  if (!stored.one_dimensional) shape.push_back(view.columns);
  Matrix matrix = dense_matrix(std::move(buffer).finish(), ElementType::f64, shape, view.name);
  matrix.own = stored.own;
  return matrix;
}

/// MATLAB has no arrays of one dimension, so a row counts as a column, unless it is one target.
void orient_as_matlab(Matrix& matrix, const Input& input, Reading& reading) {
  const MatrixView& view = matrix.view;
  const bool one_target = input.role == Role::points && !reading.request.transpose &&
                          (view.rows == reading.points.matrix.view.columns ||
                           view.rows == reading.points.columns_in_file);
  if (view.columns > 1 || one_target) transpose(matrix);
  matrix.one_dimensional = view.columns == 1;
  if (matrix.one_dimensional) return;
  note(reading.notes, view.name,
       fmt::format("read as MATLAB shows it, with {} and {}", counted(view.rows, "row"),
                   counted(view.columns, "column")));
}

}  // namespace

Entry describe_variable(const Hdf5File& file, const std::string& name) {
  Entry entry = file.describe(name);
  // NetCDF keeps a dimension that has no coordinates as a dataset that it never writes.
  entry.offered = !file.attribute(name, "NAME").starts_with("This is a netCDF dimension");
  const std::string type = file.attribute(name, "MATLAB_class");
  if (type.empty()) return entry;
  // Text, tables, categoricals and other objects are stored as integers that are not their values.
  if (!is_one_of(type, {"double", "single", "logical", "int8", "uint8", "int16", "uint16", "int32",
                        "uint32", "int64", "uint64"})) {
    entry.kind = Kind::other;
  }
  if (!file.numbers_of(name, "MATLAB_sparse").empty()) entry.kind = Kind::sparse;
  std::reverse(entry.shape.begin(), entry.shape.end());
  if (entry.shape.size() == 2 && (entry.shape[0] == 1 || entry.shape[1] == 1)) {
    entry.shape = {std::max(entry.shape[0], entry.shape[1])};
  }
  if (!file.numbers_of(name, "MATLAB_empty").empty()) {  // It stores its dimensions instead.
    entry.shape = {0};
    entry.offered = false;
  }
  // The contents of cell arrays and objects.
  if (name.starts_with('#')) entry.offered = false;
  return entry;
}

Matrix read_variable(const Source& source, const std::string& name) {
  const auto& [file, input, reading, own] = source;
  const bool matlab = !file.attribute(name, "MATLAB_class").empty();
  Matrix matrix = file.numbers(name, matlab ? std::nullopt : own);
  const Packing packing(file, name, matrix.view.type);
  const auto gap = find_gap(held_rows(matrix), packing);
  if (gap && input.role != Role::labels) {
    refuse(matrix.view.name,
           "row {}, column {} (from 0) holds {}, so it is a missing value; fill it "
           "in, or save the array without that row",
           gap->first, gap->second,
           packing.describe_gap(Elements(matrix.view)(gap->first, gap->second)));
  }
  if (packing.is_scaled()) note(reading.notes, matrix.view.name, packing.formula());
  if (gap || packing.changes_values()) matrix = unpacked(matrix, packing);
  if (matlab) orient_as_matlab(matrix, input, reading);
  return matrix;
}

}  // namespace pairsum::io
