#include "io/read.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <unordered_set>
#include <utility>

#include "io/format.hpp"
#include "io/labels.hpp"
#include "io/number.hpp"
#include "io/select.hpp"
#include "io/text.hpp"
#include "pairsum/error.hpp"

namespace pairsum::io {
namespace {

struct Location {
  std::string path;
  std::string part;
  std::pair<dev_t, ino_t> identity;
};

/// The file is the longest start of FILE:NAME that exists, so either may hold colons.
std::optional<Location> find_file(const std::string& name) {
  for (std::size_t end = name.size(); end != std::string::npos && end > 0;
       end = name.rfind(':', end - 1)) {
    std::string path = name.substr(0, end);
    if (path == "-") path = "/dev/stdin";
    struct stat status {};
    if (stat(path.c_str(), &status) == 0) {
      return Location{
          path, name.substr(std::min(end + 1, name.size())), {status.st_dev, status.st_ino}};
    }
    if (errno == EACCES) refuse(name, "cannot be read: permission denied");
  }
  return std::nullopt;
}

Location locate(Input& input) {
  const std::string& name = input.name;
  if (const std::optional<Location> location = find_file(name)) {
    input.part = location->part;
    return *location;
  }
  const bool bare_word = name.find_first_of("./:") == std::string::npos;
  refuse(name, "no such file; {}",
         bare_word && input.role != Role::points
             ? fmt::format("for a column or an array in a file, write FILE:{}", name)
             : "check the name and the working directory");
}

/// Opens each file once, for all the inputs that it serves.
void read_files(const std::vector<Input*>& inputs, const Request& request, Notes& notes) {
  std::vector<Location> locations;
  locations.reserve(inputs.size());
  for (Input* input : inputs) locations.push_back(locate(*input));
  std::vector<bool> done(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (done[i]) continue;
    const std::string& path = locations[i].path;
    Reading reading{path, load_file(path), {}, request, inputs.front()->matrix, notes};
    for (std::size_t j = i; j < inputs.size(); ++j) {
      if (locations[j].identity != locations[i].identity) continue;
      reading.inputs.push_back(inputs[j]);
      done[j] = true;
    }
    read_any_format(reading);
  }
}

void orient_points(Input& input, const Request& request) {
  Matrix& matrix = input.matrix;
  if (request.transpose) transpose(matrix);
  if (input.features.empty()) return;
  keep_columns(
      matrix, choose_columns(input.features, matrix.column_names, matrix.view.columns, input.name));
}

/// For a message: the named features of `matrix` that `other` lacks.
std::string features_only_in(const Matrix& matrix, const Matrix& other) {
  if (other.column_names.empty()) return "";
  std::unordered_set<std::string_view> theirs;
  for (std::int64_t i = 0; i < other.column_names.size(); ++i) theirs.insert(other.column_names[i]);
  Indices own = all_indices(matrix.column_names.size());
  std::erase_if(own, [&](std::int64_t i) { return theirs.contains(matrix.column_names[i]); });
  if (own.empty()) return "";
  return fmt::format("; only {} has {}", matrix.view.name, column_list(own, matrix.column_names));
}

/// Gives `other` the points' columns, by name where both have names.
void match_columns(const Matrix& points, Matrix& other, Notes& notes) {
  const Strings& names = points.column_names;
  if (!names.empty() && !other.column_names.empty() && names != other.column_names) {
    if (const auto columns = match_names(names, other.column_names)) {
      keep_columns(other, *columns);
      note(notes, other.view.name, "features matched by name to those of " + points.view.name);
    } else if (other.view.columns == points.view.columns) {
      note(notes, other.view.name,
           fmt::format("its column names differ from those of {}, so features are paired in order",
                       points.view.name));
    }
  }
  if (other.view.columns == points.view.columns) return;
  refuse(other.view.name,
         "has {}, but {} has {}{}{}; both need the same features (see --features and --transpose)",
         counted(other.view.columns, "feature"), points.view.name, points.view.columns,
         features_only_in(points, other), features_only_in(other, points));
}

/// Whether the names are only positions, which a program gives afresh to each table it writes.
bool are_positions(const Strings& names) {
  const int first = names[0] == "1" ? 1 : 0;
  for (std::int64_t i = 0; i < names.size(); ++i) {
    if (names[i] != std::to_string(first + i)) return false;
  }
  return true;
}

/// Checks that `input` has a row for each point. Returns each point's row, if the names of the
/// rows show that they are in another order.
std::optional<Indices> match_rows(const Matrix& points, const Input& input, std::int64_t rows,
                                  Notes& notes) {
  const std::string& file = points.view.name;
  if (rows != points.view.rows) {
    const char* remedy = "it needs one for each point";
    if (std::abs(rows - points.view.rows) == 1) {
      remedy = "it needs one for each point (if a table's first line was misjudged, give --header)";
    }
    if (rows == points.view.columns) remedy = "if the points are its columns, give --transpose";
    refuse(input.name, "has {}, but {} has {}; {}",
           counted(rows, input.role == Role::labels ? "label" : "row"), file,
           counted(points.view.rows, "point"), remedy);
  }
  const Strings& names = input.matrix.row_names;
  if (names.empty() || points.row_names.empty() || names == points.row_names) return std::nullopt;
  auto order = match_names(points.row_names, names);
  if (order && is_integer(names[0]) && are_positions(names) != are_positions(points.row_names)) {
    refuse(input.name,
           "numbers its rows in another order than {} does, so they could be paired by number or "
           "by position; save both in one order, or one without its index",
           file);
  }
  note(notes, input.name,
       order ? "rows matched by name to those of " + file
             : fmt::format("its row names differ from those of {}, so rows are paired in order",
                           file));
  return order;
}

Matrix fit_alpha(const Matrix& points, Input& input, Notes& notes) {
  Matrix& alpha = input.matrix;
  if (alpha.view.rows != points.view.rows && alpha.view.columns == points.view.rows) {
    if (alpha.view.rows > 1) {
      refuse(input.name, "is {} x {}, but it needs a row for each of {} points; save its transpose",
             alpha.view.rows, alpha.view.columns, points.view.rows);
    }
    transpose(alpha);
    alpha.one_dimensional = true;
    note(notes, input.name, "its one row is read as a value for each point");
  }
  if (const auto order = match_rows(points, input, alpha.view.rows, notes)) {
    keep_rows(alpha, *order);
  }
  return std::move(alpha);
}

std::vector<std::int32_t> pick_codes(const Labels& labels, const Indices& rows) {
  std::vector<std::int32_t> codes;
  codes.reserve(rows.size());
  for (const std::int64_t row : rows) codes.push_back(labels.codes[row]);
  return codes;
}

/// Gives `result` its labels, and takes the unlabelled rows out of its points and alpha.
void fit_labels(Input& input, const Request& request, Inputs& result) {
  Labels& labels = input.labels;
  const auto order = match_rows(result.points, input, std::ssize(labels.codes), result.notes);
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
  if (missing > 0) {
    for (std::int64_t row = 0; row < result.file_rows; ++row) {
      if (labels.codes[row] != Labels::kMissing) result.kept_rows.push_back(row);
    }
    labels.codes = pick_codes(labels, result.kept_rows);
    result.row_names = std::exchange(result.points.row_names, {});
    keep_rows(result.points, result.kept_rows);
    result.points.mapped = false;  // Other ranks would map the dropped rows too.
    if (result.alpha) keep_rows(*result.alpha, result.kept_rows);
    note(result.notes, input.name, counted(missing, "unlabelled row") + " left out");
  }
  note_doubtful_labels(labels, result.notes);
  result.labels = std::move(labels);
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

std::string file_of(const std::string& input) {
  const std::optional<Location> location = find_file(input);
  return location ? location->path : input;
}

Inputs read_inputs(const Request& request) {
  if (request.points.empty()) throw InputError("the name of the points' file is empty");
  Input points{Role::points, request.points, {}, request.features};
  Input other{Role::points, request.other_points, {}, request.features};
  Input alpha{Role::alpha, request.alpha};
  Input labels{Role::labels, request.labels};
  std::vector<Input*> given{&points, &other, &alpha, &labels};
  std::erase_if(given, [](const Input* input) { return input->name.empty(); });

  Inputs result;
  read_files(given, request, result.notes);
  orient_points(points, request);
  result.points = std::move(points.matrix);
  result.file_rows = result.points.view.rows;
  if (!other.name.empty()) {
    orient_points(other, request);
    match_columns(result.points, other.matrix, result.notes);
    result.other_points = std::move(other.matrix);
  }
  if (!alpha.name.empty()) result.alpha = fit_alpha(result.points, alpha, result.notes);
  if (!labels.name.empty()) fit_labels(labels, request, result);
  if (result.kept_rows.empty()) result.row_names = std::exchange(result.points.row_names, {});
  return result;
}

}  // namespace pairsum::io
