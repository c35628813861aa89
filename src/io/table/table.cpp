// Text tables: one pass over the rows fills every input that the table serves. Many points that
// ranks will share are only checked then, and parsed again piece by piece.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "io/array.hpp"
#include "io/labels.hpp"
#include "io/number.hpp"
#include "io/table/row_parser.hpp"
#include "pairsum/error.hpp"

namespace pairsum::io {
namespace {

void refuse_binary(std::string_view text, const std::string& path) {
  const std::string_view start = text.substr(0, 4096);
  const auto controls = std::count_if(start.begin(), start.end(), [](unsigned char c) {
    return c < '\t' || (c > '\r' && c < ' ' && c != '\033');
  });
  if (controls < 4 || controls * 20 < std::ssize(start)) return;
  refuse(path,
         "is binary, but not .npy, .npz, HDF5, Parquet, Arrow or safetensors, and not named like "
         ".fbin or .fvecs; save it as one of these or as CSV, or for wide text give --encoding, as "
         "in --encoding UTF-16LE");
}

Layout lay_out(std::string_view text, std::int64_t first_line, const Reading& reading) {
  Layout layout = find_dialect(text, first_line, reading);
  find_header(layout, reading);
  Schema& schema = layout.schema;
  schema.sampled = std::ssize(layout.sample);
  schema.remark = schema.names.empty() ? " (no header)"
                                       : fmt::format(" (header on line {})", layout.header_line);
  schema.advice = fmt::format(
      ": line {} is {}; if its cells or numbers are marked in an unusual way, give --delimiter or "
      "--decimal; if other lines precede the table, --skip-lines",
      layout.sample[0].line, shown(layout.sample[0].raw));
  return layout;
}

/// Judges the lines of `text` that --skip-lines names.
FirstLines judge_first_lines(std::string_view text, const Reading& reading) {
  using enum FirstLines;
  const Input& input = *reading.inputs.front();
  Layout layout = find_dialect(text, 1, reading);
  const std::vector<Record> records = without_comments(layout.sample);
  const std::int64_t last_line = reading.request.table.skip_lines;
  std::vector<Record> lower = records;
  std::erase_if(lower, [&](const Record& record) { return record.line <= last_line; });
  layout.schema.columns = survey(lower.empty() ? records : lower, layout.width);
  const std::int64_t left = layout.count_records(last_line + 1, reading.path);
  if (input.role != Role::points) {
    return left < reading.point_count() + (is_word(input.part) ? 1 : 0) ? rows : foreign;
  }
  if (!lower.empty() && !layout.is_row(lower[0]) && lower[0].count(resembles_number) == 0) {
    return foreign;  // The header is yet to come.
  }
  for (const Record& record : records) {
    if (record.line <= last_line && layout.is_row(record) && !layout.is_size(record, left))
      return rows;
  }
  Notes unheard;
  const Reading trial{reading.path,    reading.bytes,  reading.inputs,
                      reading.request, reading.points, unheard};
  try {
    find_header(layout, trial);
  } catch (const InputError&) {
    return foreign;
  }
  if (layout.header_line == 0 || layout.header_line > last_line ||
      layout.sample[0].line <= last_line) {
    return foreign;
  }
  return reading.request.table.header ? rows : header;  // --header may mean the next line.
}

/// Applies --skip-lines. That serves all tables of a command, so where there may be several, each
/// keeps its header, and all but the points' keep their rows. `read_files` refuses what is in
/// doubt.
Layout skip_and_lay_out(std::string_view text, const Reading& reading) {
  const Request& request = reading.request;
  const std::int64_t count = request.table.skip_lines;
  if (count == 0) return lay_out(text, 1, reading);
  std::string_view rest = text;
  for (std::int64_t line = 0; line < count && !rest.empty(); ++line) {
    rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
  }
  Input& input = *reading.inputs.front();
  const bool has_both = reading.inputs.size() > 1 && reading.inputs[1]->role == Role::points;
  const bool only_table = reading.holds_points() && (request.other_points.empty() || has_both);
  input.first_lines = only_table ? FirstLines::foreign : judge_first_lines(text, reading);
  if (input.first_lines == FirstLines::header ||
      (input.first_lines == FirstLines::rows && !reading.holds_points())) {
    note(reading.notes, reading.path, "--skip-lines skips nothing here: the table begins earlier");
    return lay_out(text, 1, reading);
  }
  if (rest.empty()) refuse(reading.path, "has nothing below line {}; check --skip-lines", count);
  note(reading.notes, reading.path, counted(count, "line") + " skipped by --skip-lines");
  return lay_out(rest, count + 1, reading);
}

Indices numeric_columns(const ColumnPlan& plan, const Reading& reading) {
  Indices numeric;
  for (std::size_t i = 0; i < reading.inputs.size(); ++i) {
    if (reading.inputs[i]->role == Role::labels) continue;
    numeric.insert(numeric.end(), plan.inputs[i].begin(), plan.inputs[i].end());
  }
  return numeric;
}

class TableParser {
 public:
  TableParser(const Bytes& text, const Layout& layout, Reading& reading)
      : layout_(layout),
        reading_(reading),
        plan_(plan_columns(layout.schema, reading)),
        parser_(text, layout, reading.path,
                find_decimal(layout, numeric_columns(plan_, reading), reading)),
        keys_(layout.schema, plan_, reading),
        left_out_(plan_.left_out.size()) {
    for (std::size_t i = 0; i < reading.inputs.size(); ++i) {
      values_.emplace_back(reading.inputs[i]->name);
      labels_.emplace_back(reading.inputs[i]->name);
      dropped_.emplace_back(plan_.inputs[i].size());
    }
  }

  void run() {
    parser_.scan({layout_.text.data(), layout_.first_line}, [&](const Record& record) {
      if (layout_.is_comment(record)) {
        if (record.line != layout_.header_line) comments_.add(record);
      } else if (record.line >= layout_.body_line) {
        add_row(record);
      }
      return true;
    });
    check_whole_table();
    if (comments_.count > 0) {
      note(reading_.notes, reading_.path,
           fmt::format("{} skipped, first {}", counted(comments_.count, "comment"),
                       comments_.first));
    }
    note_left_out(layout_.schema, plan_, reading_);
    deliver_all();
  }

 private:
  static constexpr std::size_t kLastRows = 6;  ///< That may be summaries.

  struct Lines {
    std::int64_t count = 0;
    std::string first;

    void add(const Record& record) {
      if (count++ == 0) first = fmt::format("line {} ({})", record.line, shown(record.raw));
    }
  };

  /// The first rows made a column look like text, but all rows have the last word.
  struct LeftOut {
    Census census;
    std::int64_t line = 0;  ///< Of its first cell that is no number.
    std::string_view cell;
  };

  void check_whole_table() const {
    for (std::size_t i = 0; i < left_out_.size(); ++i) {
      const LeftOut& column = left_out_[i];
      if (column.census.is_numeric())
        parser_.refuse_cell(column.line, plan_.left_out[i], column.cell);
    }
    if (hashed_.count > 0 && hashed_.count < rows_) {
      refuse(reading_.path,
             "{} may be a row or a comment; put its name in quotes, or a blank after the #",
             hashed_.first);
    }
    const Record& first = layout_.sample.front();
    if (layout_.header_line == 0 && reading_.inputs[0]->role == Role::points &&
        !reading_.request.table.header && layout_.is_size(first, rows_ - 1) && rows_ > 3) {
      refuse(reading_.path,
             "line {0} ({1}) may count the rows below it; give --skip-lines {0} if it does, or "
             "--header no if it is a row",
             first.line, shown(first.raw));
    }
  }

  void add_row(const Record& record) {
    parser_.check_shape_of(record);
    if (reading_.request.share.ranks > 1 && rows_ % start_every_ == 0)
      starts_.push_back({record.raw.data(), record.line});
    // #12 is a name, and so is #ff0000 among its like. Between blanks any word may be one.
    if (record.hashed && layout_.delimiter != kBlanks && !wants_only_labels(reading_) &&
        is_word(record.cells[0].raw.substr(1))) {
      hashed_.add(record);
    }
    for (std::size_t i = 0; i < values_.size(); ++i) {
      Input& input = *reading_.inputs[i];
      const Indices& columns = plan_.inputs[i];
      if (input.role != Role::labels) {
        const bool logarithms = input.role == Role::alpha && reading_.request.alpha_is_logarithm;
        parser_.add_numbers(record, columns, logarithms, values_[i]);
        if (input.role == Role::points) drop_if_many(i);
      } else if (!labels_[i].add(record.cells[columns[0]].text()) && input.first_missing.empty()) {
        input.first_missing = parser_.place(record.line, columns[0]);
      }
    }
    keys_.add_row([&](std::int64_t column) { return record.cells[column].text(); });
    for (std::size_t i = 0; i < left_out_.size(); ++i) {
      const std::string_view cell = record.cells[plan_.left_out[i]].raw;
      if (is_number(cell)) {
        left_out_[i].census.add(cell);
        continue;
      }
      if (!is_missing(cell)) left_out_[i].census.add_word(cell);
      if (left_out_[i].line > 0) continue;
      left_out_[i].line = record.line;
      left_out_[i].cell = cell;
    }
    // A ring, so that the memory of the cells is used again.
    if (last_rows_.size() < kLastRows) {
      last_rows_.push_back(record);
    } else {
      last_rows_[rows_ % kLastRows] = record;
    }
    ++rows_;
  }

  /// Points that ranks will share need not stay. A square may be a distance matrix, which is
  /// refused by its values.
  void drop_if_many(std::size_t input) {
    const Share& share = reading_.request.share;
    const std::string_view held = values_[input].view();
    const std::size_t width = plan_.inputs[input].size();
    const std::size_t kept = kLastRows * width * sizeof(double);
    if (share.ranks == 1 || held.size() < share.most_parsed_bytes + kept ||
        reading_.request.transpose ||
        rows_ < std::max<std::int64_t>(share.ranks, std::ssize(plan_.inputs[input]))) {
      return;
    }
    const auto* values = reinterpret_cast<const double*>(held.data());
    for (std::size_t i = 0; i < (held.size() - kept) / sizeof(double); ++i)
      dropped_[input][i % width].add(values[i]);
    values_[input].retract(held.size());
    std::memmove(values_[input].extend(kept), held.data() + held.size() - kept, kept);
  }

  void parse_on_demand(Matrix& matrix, const Indices& columns) const {
    matrix.view.rows = rows_;
    matrix.view.data = nullptr;
    matrix.owner.reset();
    matrix.parse = [parser = parser_, every = start_every_,
                    starts = std::make_shared<const std::vector<Start>>(starts_),
                    columns](Range rows) {
      const std::int64_t above = rows.begin % every;
      return parser.parse_again((*starts)[rows.begin / every], {above, above + rows.size()},
                                columns);
    };
  }

  void deliver_all() {
    std::ranges::sort(last_rows_, {}, &Record::line);
    bool escapes = false;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      Input& input = *reading_.inputs[i];
      const Indices& columns = plan_.inputs[i];
      if (input.role == Role::labels) {
        input.labels = std::move(labels_[i]).finish();
        if (!reading_.request.exact_labels) refuse_slips(input.labels);
        escapes |= std::any_of(input.labels.names.begin(), input.labels.names.end(), has_escapes);
        continue;
      }
      const std::int64_t dropped = dropped_[i].front().count;
      Shape shape{static_cast<std::uint64_t>(rows_ - dropped)};
      if (columns.size() > 1) shape.push_back(columns.size());
      input.matrix =
          dense_matrix(std::move(values_[i]).finish(), ElementType::f64, shape, input.name);
      input.matrix.column_names = pick_names(layout_.schema.names, columns);
      const bool chosen = !input.part.empty() || !reading_.request.features.empty();
      if (i == 0)
        refuse_summary(layout_, last_rows_, dropped_[i], input.matrix.view, columns, chosen);
      if (dropped > 0) parse_on_demand(input.matrix, columns);
    }
    keys_.deliver();
    if (escapes || has_escapes(layout_.schema.names.joined()) ||
        has_escapes(reading_.inputs[0]->matrix.row_names.joined())) {
      note(reading_.notes, reading_.path,
           std::string("some names are shown as escapes") + kEncodingAdvice);
    }
  }

  const Layout& layout_;
  Reading& reading_;
  const ColumnPlan plan_;
  const RowParser parser_;
  std::vector<Buffer> values_;                    ///< For each input.
  std::vector<LabelCollector> labels_;            ///< The same.
  std::vector<std::vector<ColumnSums>> dropped_;  ///< The same: of the rows above its values.
  /// In rows. Parsing again scans up to so many in vain.
  const std::int64_t start_every_ = std::clamp<std::int64_t>(4096 / layout_.width, 1, 64);
  std::vector<Start> starts_;
  RowKeys keys_;
  std::vector<LeftOut> left_out_;
  std::vector<Record> last_rows_;
  Lines comments_;
  Lines hashed_;  ///< The rows that may have been commented out.
  std::int64_t rows_ = 0;
};

}  // namespace

void read_table(Reading& reading) {
  const Bytes text = decode_text(reading.bytes, reading.request.table.encoding, reading.path);
  refuse_binary(text.data, reading.path);
  const Layout layout = skip_and_lay_out(text.data, reading);
  TableParser(text, layout, reading).run();
}

}  // namespace pairsum::io
