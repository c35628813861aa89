// Text tables: one pass over the rows fills every input that the table serves.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "io/array.hpp"
#include "io/labels.hpp"
#include "io/number.hpp"
#include "io/table/layout.hpp"
#include "io/table/left_out.hpp"
#include "io/table/summary.hpp"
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
         "is binary, but not .npy, .npz, HDF5 or safetensors, and not named like .fbin or .fvecs; "
         "save it as one of these or as CSV");
}

class TableParser {
 public:
  TableParser(const Layout& layout, Reading& reading)
      : layout_(layout), reading_(reading), left_out_(layout), summaries_(layout, reading) {
    for (const Input* input : reading.inputs) {
      values_.emplace_back(input->name);
      labels_.emplace_back(input->name);
    }
    for (const Indices& columns : layout.keys) {
      const Indices& used = layout.columns.front();
      keys_.push_back({.title = columns.size() == 1 ? title_of(columns[0]) : "",
                       .feature = reading.holds_points() &&
                                  std::find(used.begin(), used.end(), columns[0]) != used.end()});
    }
    for (const Record& comment : layout.comments_above) comments_.add(comment);
  }

  void run(const Bytes& text) {
    constexpr std::ptrdiff_t kResidentText = 4 << 20;
    RecordScanner scanner = layout_.scanner_from(layout_.sample[0], reading_.path);
    const char* released = text.data.data();
    for (Record record; scanner.next(record);) {
      if (record.after_delimiters && rows_ > 0) after_empty_.add(record);
      if (layout_.is_comment(record)) {
        comments_.add(record);
      } else {
        add_row(record);
      }
      if (record.raw.data() - released < kResidentText) continue;
      text.release_pages();
      released = record.raw.data();
    }
    summaries_.check_names();
    if (const auto cell = left_out_.bad_cell()) refuse_cell(cell->line, cell->column, cell->text);
    comments_.tell(reading_, "skipped as comments");
    hashed_.tell(reading_, "read as rows despite the #; a comment is # and a blank before a word");
    multiline_.tell(reading_, "read with a quoted cell that spans several lines");
    after_empty_.tell(reading_, "read after a row of empty cells; such rows are skipped");
    left_out_.tell(reading_);
    note_count_line();
    deliver_all();
    const Input& first = *reading_.inputs.front();
    if (first.role != Role::labels) summaries_.check_values(first.matrix.view);
  }

 private:
  /// The name of a column as a key.
  std::string title_of(std::int64_t column) const {
    const std::string_view name = layout_.names.empty() ? "" : layout_.names[column];
    return std::string(is_title_of_positions(name) ? "" : name);
  }

  /// Some formats begin with the numbers of rows and of columns, which may look like a row.
  void note_count_line() const {
    const Record& first = layout_.sample.front();
    if (!layout_.names.empty() || layout_.width > 2 || rows_ < 3 || wants_only_labels(reading_) ||
        first.cells[0].raw != std::to_string(rows_ - 1) ||
        (layout_.width == 2 && first.cells[1].raw != (layout_.is_numeric(0) ? "2" : "1"))) {
      return;
    }
    note(reading_.notes, reading_.path,
         fmt::format("line {0} ({1}) is read as a row; if it counts the rows below it, give "
                     "--skip-lines {0}",
                     first.line, shown(first.raw)));
  }

  void add_row(const Record& record) {
    if (record.unclosed) {
      refuse(reading_.path, "line {} opens a quote that is never closed; close or remove it{}",
             record.line, layout_.advice_for(record.line));
    }
    if (!record.fits(layout_.width)) {
      // R gives the column of row names no cell in the header.
      const bool names = rows_ == 0 && layout_.names.empty() && record.fits(layout_.width - 1);
      refuse(reading_.path,
             "line {} ({}) has {}, but the table has {}; correct the line, start it with # to skip "
             "it, or give --delimiter or --decimal{}{}",
             record.line, shown(record.raw), counted(record.cells.size(), "cell"),
             counted(layout_.width, "column"),
             names ? "; if it names the columns, give --header yes" : "",
             layout_.advice_for(record.line));
    }
    if (record.hashed) hashed_.add(record);
    if (record.multiline) multiline_.add(record);
    for (std::size_t i = 0; i < values_.size(); ++i) {
      Input& input = *reading_.inputs[i];
      if (input.role != Role::labels) {
        const bool logarithms = input.role == Role::alpha && reading_.request.alpha_is_logarithm;
        add_numbers(record, layout_.columns[i], logarithms, values_[i]);
      } else if (!labels_[i].add(record.cells[layout_.columns[i][0]].text()) &&
                 input.first_missing.empty()) {
        input.first_missing = place(record.line, layout_.columns[i][0]);
      }
    }
    if (layout_.row_names)
      row_names_.push_back(normalised(record.cells[*layout_.row_names].text()));
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      std::string name;
      for (const std::int64_t column : layout_.keys[i]) name += record.cells[column].text() + ' ';
      name.pop_back();
      keys_[i].names.push_back(normalised(name));
    }
    left_out_.add(record);
    summaries_.add(record);
    ++rows_;
  }

  void add_numbers(const Record& record, const Indices& columns, bool logarithms, Buffer& buffer) {
    char* next = buffer.extend(columns.size() * sizeof(double));
    for (const std::int64_t column : columns) {
      double value = parse_short_decimal(record.cells[column].raw, layout_.decimal);
      if (std::isnan(value)) value = parse_cell(record, column, logarithms);
      std::memcpy(next, &value, sizeof value);
      next += sizeof value;
    }
  }

  double parse_cell(const Record& record, std::int64_t column, bool logarithm) {
    const std::string_view text = record.cells[column].raw;
    const std::optional<double> number = parse_number(text, layout_.decimal);
    // A column of text is read as numbers only where the user has named it.
    const double value = number                       ? *number
                         : layout_.is_numeric(column) ? NAN
                                                      : parse_boolean(text).value_or(NAN);
    if (logarithm && value == -HUGE_VAL) return value;
    if (!std::isfinite(value)) refuse_cell(record.line, column, text);
    if (!lost_digits_ && loses_digits(text, value)) {
      lost_digits_ = true;
      warn_of_lost_digits(reading_.notes, reading_.path,
                          fmt::format("{} in {}", shown(text), place(record.line, column)));
    }
    return value;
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
    refuse(reading_.path, "{}: {}, or choose other columns with --features{}", place(line, column),
           problem, layout_.advice_for(line));
  }

  void deliver_all() {
    for (std::size_t i = values_.size(); i-- > 0;) {
      Input& input = *reading_.inputs[i];
      const Indices& columns = layout_.columns[i];
      if (input.role == Role::labels) {
        input.labels = std::move(labels_[i]).finish();
      } else {
        Shape shape{static_cast<std::uint64_t>(rows_)};
        if (columns.size() > 1) shape.push_back(columns.size());
        input.matrix =
            dense_matrix(std::move(values_[i]).finish(), ElementType::f64, shape, input.name);
        input.matrix.column_names = pick_names(layout_.names, columns);
      }
      // Columns of the points' own table need no names to be paired with them.
      const bool paired = i > 0 && input.role != Role::points && reading_.holds_points() &&
                          !reading_.request.transpose;
      if (paired) continue;
      input.matrix.row_names = i == 0 ? std::exchange(row_names_, {}) : row_names_;
      input.keys = i == 0 ? std::exchange(keys_, {}) : keys_;
      if (layout_.row_names) input.row_names_title = title_of(0);
    }
  }

  const Layout& layout_;
  Reading& reading_;
  std::vector<Buffer> values_;          ///< For each input.
  std::vector<LabelCollector> labels_;  ///< The same.
  Strings row_names_;
  std::vector<RowKey> keys_;  ///< For each of the layout's.
  LeftOutColumns left_out_;
  SummaryWatch summaries_;
  LineList comments_;
  LineList hashed_;
  LineList multiline_;
  LineList after_empty_;
  std::int64_t rows_ = 0;
  bool lost_digits_ = false;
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
