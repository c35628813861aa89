// Reading a command's input files. docs/formats.md has the rules. Bad input throws InputError.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/data.hpp"

namespace pairsum::io {

/// Overrides for what is otherwise detected in a text table.
struct TableOptions {
  std::optional<bool> header{};
  std::optional<char> delimiter{};  ///< ' ' stands for any run of blanks.
  std::optional<char> decimal{};    ///< '.' or ','.
  std::int64_t skip_lines = 0;      ///< Lines above the table.
  std::string encoding{};           ///< As iconv names it; empty for UTF-8.
};

/// How the rows of labels and alpha are paired with the points.
enum class Pairing { automatic, position };

/// What a file's header says of its points.
struct PointCount {
  std::string file;
  std::uint64_t points = 0;
  bool narrow = false;  ///< They are float32 or a narrower float.
  bool other = false;   ///< They are the request's `other_points`.
};

/// From the values of --header, --delimiter and --decimal as typed; empty means not given.
TableOptions parse_table_options(const std::string& header, const std::string& delimiter,
                                 const std::string& decimal);

/// Asks for only one rank's rows of each input, where the format allows that. Only rank 0 reads the
/// names of rows, and pairs the inputs by them.
struct Share {
  int rank = 0;
  int ranks = 1;
  std::uint64_t least_bytes = 0;  ///< Smaller points are read whole.
  /// A table's points beyond this are left to `Matrix::parse`.
  std::uint64_t most_parsed_bytes = UINT64_MAX / 2;

  [[nodiscard]] OwnRows of(std::int64_t rows) const {
    return {rows * rank / ranks, rows * (rank + 1) / ranks - rows * rank / ranks};
  }
};

/// All inputs of one command, so that a table that serves twice is parsed once and its label and
/// alpha columns are not features. Each is FILE or FILE:NAME, where FILE may be a pattern of
/// shards; empty means not given.
struct Request {
  std::string points;
  std::string other_points{};  ///< Targets, or a second sample.
  std::string alpha{};
  std::string labels{};
  std::vector<std::string> more_labels{};
  bool transpose = false;        ///< Applies to `points` and `other_points`.
  std::string features{};        ///< --features as typed: names, numbers from 1, ranges like 2-5.
  bool drop_unlabelled = false;  ///< Otherwise a missing label is an error.
  bool exact_labels = false;     ///< Otherwise a table's labels such as Cat and cat are an error.
  TableOptions table{};
  Pairing pairing = Pairing::automatic;
  bool alpha_is_logarithm = false;  ///< A table's cells may then be -inf.
  /// Called as soon as a number of points is known, and perhaps again. It throws to refuse them.
  std::function<void(const PointCount&)> admit{};
  Share share{};
  const char* alpha_name = "alpha";  ///< What messages call that input.
};

/// The shapes agree: alpha and labels have a row for each point, other_points the same columns.
struct Inputs {
  Matrix points;
  std::optional<Matrix> other_points;
  std::optional<Matrix> alpha;
  /// The request's `labels`, and then its others. None is missing, unless they are a rank's own.
  std::vector<Labels> labels;

  std::int64_t file_rows = 0;  ///< The number of points in the file, dropped ones included.
  Strings row_names;           ///< Of the file's rows, dropped ones included; may be empty.
  std::vector<std::int64_t> kept_rows;  ///< Each point's row in the file; empty if none is dropped.

  std::vector<std::string> notes;  ///< One line each, for the user: the columns used, and so on.

  /// Those of the other points if there are any, and otherwise the points' own.
  const Strings& target_names() const { return other_points ? other_points->row_names : row_names; }

  std::int64_t file_row(std::int64_t point) const {
    return kept_rows.empty() ? point : kept_rows[static_cast<std::size_t>(point)];
  }
};

/// The files that an input refers to, or all of `input` if there is none.
std::vector<std::string> files_of(const std::string& input);

/// The points' row names are in `Inputs::row_names`.
Inputs read_inputs(const Request& request);

}  // namespace pairsum::io
