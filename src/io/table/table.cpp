// Text tables: one pass over the rows fills every input that the table serves.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "io/array.hpp"
#include "io/labels.hpp"
#include "io/number.hpp"
#include "io/table/layout.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

void refuse_binary(std::string_view text, const std::string& path) {
  const std::string_view start = text.substr(0, 4096);
  const auto controls = std::count_if(start.begin(), start.end(), [](unsigned char c) {
    return c < '\t' || (c > '\r' && c < ' ' && c != '\033');
  });
  if (controls < 4 || controls * 20 < std::ssize(start)) return;
  refuse(path,
         "is binary, but not .npy, .npz or HDF5, and not named .fbin or .fvecs; save it as one of "
         "these or as CSV");
}

class TableParser {
 public:
  TableParser(const Layout& layout, Reading& reading)
      : layout_(layout), reading_(reading), left_out_(layout.left_out.size()) {
    for (const Input* input : reading.inputs) {
      values_.emplace_back(input->name);
      if (input->role == Role::labels) labels_.emplace(input->name);
    }
  }

  void run(const Bytes& text) {
    constexpr std::ptrdiff_t kResidentText = 4 << 20;
    RecordScanner scanner = layout_.scanner_from(layout_.sample[0], reading_.path);
    const char* released = text.data.data();
    for (Record record; scanner.next(record);) {
      note_oddities(record);
      if (!layout_.is_comment(record)) add_row(record);
      if (record.raw.data() - released < kResidentText) continue;
      text.release_pages();
      released = record.raw.data();
    }
    if (summary_line_ > 0) {
      refuse(reading_.path,
             "line {} looks like a summary of the rows above it; delete it, or rename it if it is "
             "a row like the others",
             summary_line_);
    }
    check_left_out();
    deliver_all();
  }

 private:
  struct Census {
    std::int64_t numbers = 0;
    std::int64_t words = 0;
    std::int64_t first_other_line = 0;  ///< Of a cell that is no number.
    std::string_view first_other;
  };

  /// Notes the first line of each kind that might not be read as its author meant.
  void note_oddities(const Record& record) {
    const auto once = [&](bool& told, const char* what) {
      if (told) return;
      told = true;
      note(reading_.notes, reading_.path,
           fmt::format("line {} ({}) {}", record.line, shown(record.raw), what));
    };
    if (record.hashed && layout_.is_comment(record)) {
      once(told_comment_, "and any like it are skipped as comments");
    } else if (record.hashed) {
      once(told_hashed_, "and any like it are read as rows; a comment needs a blank after its #");
    }
    if (record.multiline) once(told_multiline_, "has a quoted cell that spans several lines");
    if (record.after_delimiters && rows_ > 0) {
      once(told_empty_, "follows a row of empty cells; such rows are skipped");
    }
  }

  /// A last row called Total is no point, unless other rows have that label too.
  void watch_for_summary(const Record& record) {
    const std::string_view first = record.cells[0].raw;
    const bool summary = layout_.width > 1 && !layout_.is_numeric(0) &&
                         is_one_of(first, {"total", "totals", "grand total", "sum", "mean"});
    summaries_ += summary ? 1 : 0;
    summary_line_ = summary && summaries_ == 1 ? record.line : 0;
  }

  void add_row(const Record& record) {
    if (record.unclosed) {
      refuse(reading_.path, "line {} opens a quote that is never closed; close or remove it",
             record.line);
    }
    if (!record.fits(layout_.width)) {
      refuse(reading_.path,
             "line {} ({}) has {}, but the table has {}; correct the line, start it with # to skip "
             "it, or give --delimiter or --decimal",
             record.line, shown(record.raw), counted(record.cells.size(), "cell"),
             counted(layout_.width, "column"));
    }
    for (std::size_t i = 0; i < values_.size(); ++i) {
      Input& input = *reading_.inputs[i];
      if (input.role != Role::labels) {
        add_numbers(record, layout_.columns[i], values_[i]);
      } else if (!labels_->add(record.cells[layout_.columns[i][0]].text()) &&
                 input.first_missing.empty()) {
        input.first_missing = place(record.line, layout_.columns[i][0]);
      }
    }
    if (layout_.row_names)
      row_names_.push_back(normalised(record.cells[*layout_.row_names].text()));
    for (std::size_t i = 0; i < left_out_.size(); ++i) {
      count(left_out_[i], record.cells[layout_.left_out[i]].raw, record.line);
    }
    watch_for_summary(record);
    ++rows_;
  }

  void add_numbers(const Record& record, const Indices& columns, Buffer& buffer) const {
    char* next = buffer.extend(columns.size() * sizeof(double));
    for (const std::int64_t column : columns) {
      const std::string_view text = record.cells[column].raw;
      double value = parse_short_decimal(text, layout_.decimal);
      if (std::isnan(value)) value = parse_number(text, layout_.decimal).value_or(NAN);
      if (!std::isfinite(value)) refuse_cell(record.line, column, text);
      std::memcpy(next, &value, sizeof value);
      next += sizeof value;
    }
  }

  static void count(Census& census, std::string_view text, std::int64_t line) {
    if (is_number(text)) {
      ++census.numbers;
      return;
    }
    census.words += is_missing(text) ? 0 : 1;
    if (census.first_other_line > 0) return;
    census.first_other_line = line;
    census.first_other = text;
  }

  /// The first rows made these columns look like text; all rows have the last word.
  void check_left_out() const {
    Indices left_out;
    for (std::size_t i = 0; i < left_out_.size(); ++i) {
      const Census& census = left_out_[i];
      const std::int64_t column = layout_.left_out[i];
      if (census.numbers >= std::max<std::int64_t>(1, census.words)) {
        refuse_cell(census.first_other_line, column, census.first_other);
      }
      if (census.numbers == 0) {
        left_out.push_back(column);
        continue;
      }
      note(reading_.notes, reading_.path,
           fmt::format("left out as mostly text: column {}, with {} in {} rows",
                       column_list({column}, layout_.names), counted(census.numbers, "number"),
                       rows_));
    }
    if (left_out.empty()) return;
    note(reading_.notes, reading_.path,
         "left out for holding no numbers: column " + column_list(left_out, layout_.names));
  }

  std::string place(std::int64_t line, std::int64_t column) const {
    const bool named = !layout_.names.empty() && !layout_.names[column].empty();
    return fmt::format("line {}, column {}{}", line, column + 1,
                       named ? " (" + shown(layout_.names[column]) + ")" : "");
  }

  [[noreturn]] void refuse_cell(std::int64_t line, std::int64_t column,
                                std::string_view text) const {
    std::string problem = shown(text) + " is not a number; correct it";
    if (is_missing(text)) {
      problem = (text.empty() ? "the cell is empty" : shown(text) + " is a missing value") +
                "; fill it in, delete the row";
    } else if (parse_number(text, layout_.decimal)) {
      problem = shown(text) + " is not finite; correct it, delete the row";
    } else if (is_number(text)) {
      problem =
          fmt::format("{} does not fit the decimal {} of the table; correct it, give --decimal",
                      shown(text), layout_.decimal == '.' ? "point" : "comma");
    } else if (resembles_number(text)) {
      problem = shown(text) + " is not a plain number; remove units, brackets and digit grouping";
    }
    if (line == layout_.sample[0].line && !is_missing(text)) {
      problem += layout_.names.empty() ? ", give --header yes if the line is a header"
                                       : ", start the line with # if it is no row";
    }
    refuse(reading_.path, "{}: {}, or choose other columns with --features", place(line, column),
           problem);
  }

  void deliver_all() {
    for (std::size_t i = values_.size(); i-- > 0;) {
      Input& input = *reading_.inputs[i];
      const Indices& columns = layout_.columns[i];
      if (input.role == Role::labels) {
        input.labels = std::move(*labels_).finish();
      } else {
        Shape shape{static_cast<std::uint64_t>(rows_)};
        if (columns.size() > 1) shape.push_back(columns.size());
        input.matrix =
            dense_matrix(std::move(values_[i]).finish(), ElementType::f64, shape, input.name);
        input.matrix.column_names = pick_names(layout_.names, columns);
      }
      // Columns of the points' own table need no names to be paired with them.
      if (i == 0) {
        input.matrix.row_names = std::exchange(row_names_, {});
      } else if (input.role == Role::points ||
                 reading_.inputs[0]->name != reading_.request.points ||
                 reading_.request.transpose) {
        input.matrix.row_names = row_names_;
      }
    }
  }

  const Layout& layout_;
  Reading& reading_;
  std::vector<Buffer> values_;  ///< For each input.
  std::optional<LabelCollector> labels_;
  Strings row_names_;
  std::vector<Census> left_out_;
  std::int64_t rows_ = 0;
  std::int64_t summaries_ = 0;
  std::int64_t summary_line_ = 0;
  bool told_comment_ = false;
  bool told_hashed_ = false;
  bool told_multiline_ = false;
  bool told_empty_ = false;
};

}  // namespace

void read_table(Reading& reading) {
  const Bytes text = decode_text(reading.bytes, reading.path);
  refuse_binary(text.data, reading.path);
  Layout layout = find_dialect(text.data, reading);
  find_header(layout, reading);
  assign_columns(layout, reading);
  TableParser(layout, reading).run(text);
}

}  // namespace pairsum::io
