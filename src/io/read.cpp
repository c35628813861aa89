#include "io/read.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/element.hpp"
#include "io/columns.hpp"
#include "io/format.hpp"
#include "io/locate.hpp"
#include "io/pairing.hpp"
#include "io/select.hpp"
#include "io/text.hpp"
#include "pairsum/error.hpp"

namespace pairsum::io {
namespace {

/// Only a corner is looked at, so that a mapped file stays unread.
void refuse_distance_matrix(const MatrixView& view) {
  constexpr std::int64_t kCorner = 32;
  if (view.rows != view.columns || view.rows < 3) return;
  const Elements at(view);
  double largest = 0;
  double slack = 0;  // Distances from a product of matrices are rounded, most of all near 0.
  for (std::int64_t i = 0; i < std::min(view.rows, kCorner); ++i) {
    slack = std::max(slack, std::abs(at(i, i)));
    for (std::int64_t j = 0; j < i; ++j) {
      if (!(at(i, j) >= 0)) return;
      largest = std::max(largest, at(i, j));
      slack = std::max(slack, std::abs(at(i, j) - at(j, i)));
    }
  }
  if (!(slack < 1e-3 * largest)) return;
  refuse(
      view.name,
      "looks like a distance matrix: it is square and symmetric, with zeros on its diagonal; give "
      "the points that the distances came from, or --features 1-{} if its rows are coordinates",
      view.columns);
}

void share_if_mapped(Input& input, const Reading& reading) {
  const MatrixView& view = input.matrix.view;
  if (!input.matrix.mapped) return;
  keep_own_rows(input.matrix, reading.own_rows(input, view.rows, view.columns, view.type));
}

void orient_points(Input& input, const Reading& reading) {
  const Request& request = reading.request;
  Matrix& matrix = input.matrix;
  if (request.features.empty()) refuse_distance_matrix(matrix.view);
  if (request.transpose) {
    transpose(matrix);
    input.forget_keys();
  }
  share_if_mapped(input, reading);
  const auto columns =
      choose_features(input, reading.points, matrix.column_names, matrix.view.columns);
  if (columns) keep_columns(matrix, *columns);
}

/// Opens each file once, for all the inputs that it serves. The first input is the points.
void read_files(const std::vector<Input*>& inputs, const Request& request, Notes& notes) {
  std::vector<Location> locations;
  locations.reserve(inputs.size());
  for (Input* input : inputs) input->part = locations.emplace_back(locate(*input)).part;
  std::vector<bool> done(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (done[i]) continue;
    const Location& location = locations[i];
    Reading reading{location.path, {}, {}, request, *inputs.front(), notes};
    reading.shards = location.matches;
    for (std::size_t j = i; j < inputs.size(); ++j) {
      if (!locations[j].is_same(location)) continue;
      reading.inputs.push_back(inputs[j]);
      done[j] = true;
    }
    read_file(reading);
    for (Input* input : reading.inputs) {
      reading.admit(*input);
      if (input->role == Role::points) orient_points(*input, reading);
      if (input->role == Role::alpha) share_if_mapped(*input, reading);
    }
  }
  // Lines like rows are skipped among the points, if no other points are a table. Other points keep
  // them, if the option has served another table.
  const bool served = std::ranges::any_of(
      inputs, [](auto* input) { return input->first_lines == FirstLines::foreign; });
  for (const Input* other : std::span(inputs).subspan(1)) {
    if (other->role != Role::points || !other->first_lines) continue;
    const Input* doubtful = inputs[0]->first_lines == FirstLines::rows ? inputs[0] : other;
    if (doubtful->first_lines != FirstLines::rows || (doubtful == other && served)) continue;
    refuse(doubtful->name,
           "the lines that --skip-lines names look like its header or rows, and the option serves "
           "every table; leave it out, and start each line that is to be skipped with #");
  }
}

/// For a message: the named features of `matrix` that `other` lacks.
std::string features_only_in(const Matrix& matrix, const Matrix& other) {
  if (other.column_names.empty()) return "";
  const auto theirs = set_of(other.column_names);
  Indices own = all_indices(matrix.column_names.size());
  std::erase_if(own, [&](std::int64_t i) { return theirs.contains(matrix.column_names[i]); });
  if (own.empty()) return "";
  return fmt::format("; only {} has {}", matrix.view.name, column_list(own, matrix.column_names));
}

/// Features of other names are paired in order, unless a name that both have says otherwise.
void check_features(const Matrix& points, const Matrix& other, Notes& notes) {
  const Strings names = all_folded(points.column_names);
  const Strings others = all_folded(other.column_names);
  if (!names.empty() && names.size() == others.size() && names != others) {
    const Indices all = all_indices(names.size());
    const std::string own = column_list(all, points.column_names);
    const std::string theirs = column_list(all, other.column_names);
    if (const bool escapes = has_escapes(names.joined()); escapes != has_escapes(others.joined())) {
      refuse((escapes ? points : other).view.name, "the features {} cannot be compared with {}{}",
             escapes ? own : theirs, escapes ? theirs : own, kEncodingAdvice);
    }
    const auto known = set_of(names);
    for (const std::int64_t i : all) {
      if (others[i] == names[i] || others[i].empty() || !known.contains(others[i])) continue;
      refuse(other.view.name,
             "its features {} share only some names with those of {}, {}, and {} is in another "
             "place; give both the same names, or put the columns in the points' order, as in "
             "FILE:NAME,NAME",
             theirs, points.view.name, own, shown(other.column_names[i]));
    }
    note(notes, other.view.name,
         fmt::format("features are paired in order: {} stand for {}", theirs, own));
  }
  if (other.view.columns == points.view.columns) return;
  refuse(other.view.name,
         "has {}, but {} has {}{}{}; both need the same features (see --features and --transpose)",
         counted(other.view.columns, "feature"), points.view.name, points.view.columns,
         features_only_in(points, other), features_only_in(other, points));
}

Matrix fit_alpha(const Input& points, Input& input, Pairing pairing, Notes& notes) {
  Matrix& alpha = input.matrix;
  const std::int64_t count = points.matrix.view.rows;
  if (alpha.view.rows != count && alpha.view.columns == count) {
    if (alpha.view.rows > 1) {
      refuse(input.name, "is {} x {}, but it needs a row for each of {} points; save its transpose",
             alpha.view.rows, alpha.view.columns, count);
    }
    transpose(alpha);
    input.forget_keys();
    alpha.one_dimensional = true;
    note(notes, input.name, "its one row is read as a value for each point");
  }
  if (const auto order = pair_rows(points, input, pairing, notes)) keep_rows(alpha, *order);
  return std::move(alpha);
}

std::vector<std::int32_t> pick_codes(const Labels& labels, const Indices& rows) {
  std::vector<std::int32_t> codes;
  codes.reserve(rows.size());
  for (const std::int64_t row : rows) codes.push_back(labels.codes[row]);
  return codes;
}

/// Puts the labels in the points' order.
void pair_labels(const Input& points, Input& input, const Request& request, Inputs& result) {
  Labels& labels = input.labels;
  const auto order = pair_rows(points, input, request.pairing, result.notes);
  if (labels.own) return;
  const auto missing = std::count(labels.codes.begin(), labels.codes.end(), Labels::kMissing);
  if (labels.names.empty()) refuse(input.name, "every label is missing; name another column");
  if (missing > 0 && !request.drop_unlabelled) {
    const auto row = std::find(labels.codes.begin(), labels.codes.end(), Labels::kMissing) -
                     labels.codes.begin();
    refuse(input.name,
           "the label is missing in {}, first in {}; fill them in, or leave those rows out with "
           "--drop-unlabelled",
           counted(missing, "row"),
           input.first_missing.empty() ? fmt::format("row {} (from 0)", row) : input.first_missing);
  }
  if (order) labels.codes = pick_codes(labels, *order);
}

/// Gives `result` its labels, and takes the rows that lack one out of its points and alpha.
void fit_labels(Input& points, std::vector<Input>& inputs, const Request& request, Inputs& result) {
  for (Input& input : inputs) {
    if (!input.name.empty()) pair_labels(points, input, request, result);
  }
  Indices kept = all_indices(request.drop_unlabelled ? result.file_rows : 0);
  for (const Input& input : inputs) {
    if (!request.drop_unlabelled) break;
    const auto missing =
        std::erase_if(kept, [&](auto row) { return input.labels.codes[row] == Labels::kMissing; });
    if (kept.empty()) refuse(input.name, "no row has all of the labels; name other columns");
    if (missing > 0)
      note(result.notes, input.name, counted(missing, "unlabelled row") + " left out");
  }
  if (request.drop_unlabelled && std::ssize(kept) < result.file_rows) {
    result.row_names = std::exchange(points.matrix.row_names, {});
    keep_rows(points.matrix, kept);
    if (result.alpha) keep_rows(*result.alpha, kept);
    for (Input& input : inputs) input.labels.codes = pick_codes(input.labels, kept);
    result.kept_rows = std::move(kept);
  }
  for (Input& input : inputs) result.labels.push_back(std::move(input.labels));
}

}  // namespace

TableOptions parse_table_options(const std::string& header, const std::string& delimiter,
                                 const std::string& decimal) {
  TableOptions options;
  if (!header.empty()) {
    if (!is_one_of(header, {"yes", "no"}))
      refuse("--header", "is yes or no, not {}", shown(header));
    options.header = is_one_of(header, {"yes"});
  }
  const auto character = [](const std::string& text) {
    if (is_one_of(text, {"tab", "\\t"})) return '\t';
    if (is_one_of(text, {"space"})) return ' ';
    if (is_one_of(text, {"comma"})) return ',';
    if (is_one_of(text, {"semicolon"})) return ';';
    if (is_one_of(text, {"point"})) return '.';
    return text.size() == 1 ? text[0] : '\0';
  };
  if (!delimiter.empty()) {
    options.delimiter = character(delimiter);
    if (std::string_view(",;\t |:!/\\^~&*@").find(*options.delimiter) == std::string_view::npos) {
      refuse("--delimiter", "is comma, semicolon, tab, space or a sign such as | or :, not {}",
             shown(delimiter));
    }
  }
  if (!decimal.empty()) {
    options.decimal = character(decimal);
    if (*options.decimal != '.' && *options.decimal != ',') {
      refuse("--decimal", "is point or comma, not {}", shown(decimal));
    }
  }
  return options;
}

Inputs read_inputs(const Request& request) {
  if (request.points.empty()) throw InputError("the name of the points' file is empty");
  Input points{Role::points, request.points, {}, request.features};
  Input other{Role::points, request.other_points, {}, request.features};
  Input alpha{Role::alpha, request.alpha};
  std::vector<Input> labels(1 + request.more_labels.size());
  std::vector<Input*> given{&points, &other, &alpha};
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = {Role::labels, i == 0 ? request.labels : request.more_labels[i - 1]};
    given.push_back(&labels[i]);
  }
  std::erase_if(given, [](const Input* input) { return input->name.empty(); });

  Inputs result;
  read_files(given, request, result.notes);
  result.file_rows = points.matrix.view.rows;
  if (!other.name.empty()) {
    const auto latitude = latitude_in(points.matrix);
    if (latitude && latitude_in(other.matrix) == 1 - *latitude) keep_columns(other.matrix, {1, 0});
    check_features(points.matrix, other.matrix, result.notes);
    result.other_points = std::move(other.matrix);
  }
  if (!alpha.name.empty()) result.alpha = fit_alpha(points, alpha, request.pairing, result.notes);
  if (!request.labels.empty() || labels.size() > 1) fit_labels(points, labels, request, result);
  result.points = std::move(points.matrix);
  if (result.kept_rows.empty()) result.row_names = std::exchange(result.points.row_names, {});
  return result;
}

}  // namespace pairsum::io
