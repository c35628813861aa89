// A table's delimiter and decimal mark: those under which most of its text is numbers.
#include <algorithm>
#include <map>

#include "io/number.hpp"
#include "io/table/layout.hpp"

namespace pairsum::io {
namespace {

constexpr auto npos = std::string_view::npos;

/// The first records under one delimiter.
struct Trial {
  char delimiter = kOneColumn;
  std::vector<Record> records{};
  std::size_t width = 1;
  std::size_t number_bytes = 0;
  std::size_t text_cells = 0;  ///< In the records that have numbers.
};

std::vector<Record> first_records(RecordScanner scanner) {
  constexpr std::size_t kRows = 1000;
  constexpr std::size_t kBytes = 1 << 20;
  std::vector<Record> records;
  std::size_t rows = 0;
  std::size_t bytes = 0;
  for (Record record; scanner.next(record);) {
    rows += record.hashed ? 0 : 1;
    bytes += record.raw.size() + sizeof(Record);
    records.push_back(record);
    if (rows == kRows || (bytes > kBytes && rows >= 8)) break;
    if (record.unclosed && records.size() > 8) break;  // Each such quote is searched far.
    if (bytes > 16 * kBytes && records.size() >= 3) break;
  }
  return records;
}

/// Sets the width to the one that holds most numbers, or without numbers most records. Lines that
/// start with # count only if there are no numbers without them.
void measure(Trial& trial) {
  std::map<std::size_t, std::pair<std::size_t, std::size_t>> votes;
  for (const bool hashed : {false, true}) {
    for (const Record& record : trial.records) {
      if (record.hashed != hashed || trial.delimiter == kOneColumn) continue;
      if (hashed && (record.raw.find("# ") != npos || record.raw.find("#\t") != npos)) continue;
      auto& [numbers, records] = votes[record.cells.size()];
      records += hashed ? 0 : 1;
      const std::size_t numbers_before = numbers;
      std::size_t texts = 0;
      for (const Cell& cell : record.cells) {
        const bool number = is_number(cell.raw);
        numbers += number ? 1 : 0;
        trial.number_bytes += number ? cell.raw.size() : 0;
        texts += number || cell.raw.empty() ? 0 : 1;
      }
      if (numbers > numbers_before) trial.text_cells += texts;
    }
    if (trial.number_bytes > 0) break;
  }
  const auto most = std::max_element(votes.begin(), votes.end(),
                                     [](auto& a, auto& b) { return a.second < b.second; });
  if (most != votes.end()) trial.width = most->first;
}

/// Delimiters at the end of every row do not make columns.
std::size_t used_width(const Trial& trial) {
  std::size_t width = 1;
  for (const Record& record : trial.records) {
    if (record.cells.size() != trial.width) continue;
    for (std::size_t column = width; column < trial.width; ++column) {
      if (!record.cells[column].raw.empty()) width = column + 1;
    }
  }
  return width;
}

bool has_text_with(const Trial& trial, char sign) {
  return std::any_of(trial.records.begin(), trial.records.end(), [&](const Record& record) {
    return !record.hashed && record.cells.size() == trial.width &&
           std::any_of(record.cells.begin(), record.cells.end(), [&](Cell cell) {
             return !cell.quoted && cell.raw.find(sign) != npos && !is_number(cell.raw);
           });
  });
}

/// The records that have the trial's width and a number.
std::ptrdiff_t count_rows(const Trial& trial) {
  return std::count_if(trial.records.begin(), trial.records.end(), [&](const Record& record) {
    return record.cells.size() == trial.width &&
           std::any_of(record.cells.begin(), record.cells.end(),
                       [](Cell cell) { return is_number(cell.raw); });
  });
}

/// Blanks also occur inside text, so they need more evidence than another delimiter.
bool beats(const Trial& trial, const Trial& best, const std::string& path) {
  if (best.width < 2) return true;
  if (trial.number_bytes <= best.number_bytes) return false;
  if (trial.delimiter != kBlanks) return true;
  // The other delimiter may only be in a few lines above the table.
  if (best.number_bytes > 0 && 2 * count_rows(best) < count_rows(trial)) return true;
  if (has_text_with(trial, best.delimiter)) return false;
  if (trial.text_cells < best.text_cells) return true;
  if (best.delimiter != ',') return false;
  if (best.number_bytes == 0) return true;
  // Rows like "type 1,5", which only a header with commas explains.
  const auto first =
      std::find_if(best.records.begin(), best.records.end(),
                   [&](const Record& record) { return record.cells.size() == best.width; });
  if (std::none_of(first->cells.begin(), first->cells.end(),
                   [](Cell cell) { return is_number(cell.raw); }))
    return false;
  refuse(path,
         "line {} ({}) may be split at commas or at blanks; give --delimiter comma or --delimiter "
         "space",
         first->line, shown(first->raw));
}

/// Whether a delimiter only splits the text of a list of labels, as in "cluster 1".
bool splits_labels(const Trial& trial) {
  std::vector<std::string_view> lines;
  bool split = false;
  for (const Record& record : trial.records) {
    if (record.hashed) continue;
    if (split && record.cells.size() == 1) return true;
    split |= record.cells.size() == trial.width;
    lines.push_back(record.raw);
  }
  std::sort(lines.begin(), lines.end());
  return trial.delimiter == kBlanks &&
         std::adjacent_find(lines.begin(), lines.end()) != lines.end();
}

/// Skips the line by which Excel names a delimiter, and returns that.
std::optional<char> take_declared_delimiter(std::string_view& text) {
  const std::size_t quotes = text.starts_with('"') ? 1 : 0;
  const std::size_t end = 5 + 2 * quotes;
  if (!text.substr(quotes).starts_with("sep=") || text.find_first_of("\r\n") != end) {
    return std::nullopt;
  }
  const char delimiter = text[4 + quotes];
  text.remove_prefix(end);
  return delimiter;
}

/// Takes the first line off `text`.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  return line;
}

/// Applies --skip-lines, and returns the number of lines skipped. The option serves all tables of a
/// command, so it passes over a file of labels or alpha that has no lines to spare.
std::int64_t skip_lines(std::string_view& text, const Reading& reading) {
  const std::int64_t count = reading.request.table.skip_lines;
  if (count == 0) return 0;
  std::string_view rest = text;
  for (std::int64_t line = 0; line < count && !rest.empty(); ++line) take_line(rest);
  const Input& input = *reading.inputs.front();
  if (input.role != Role::points) {
    std::int64_t needed = reading.point_count() + (is_word(input.part) ? 1 : 0);
    for (std::string_view left = rest; needed > 0 && !left.empty();) {
      needed -= take_line(left).empty() ? 0 : 1;
    }
    if (needed > 0) return 0;
  }
  if (rest.empty()) refuse(reading.path, "has nothing below line {}; check --skip-lines", count);
  note(reading.notes, reading.path, counted(count, "line") + " skipped by --skip-lines");
  text = rest;
  return count;
}

/// 1,234 or 12.345: three digits after the mark, and one to three before it that are not 0.
bool could_be_thousands(std::string_view text, std::size_t mark) {
  const std::size_t first = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  return mark > first && mark - first <= 3 && text[first] != '0' && text.size() == mark + 4 &&
         is_integer(text.substr(mark + 1));
}

}  // namespace

Layout find_dialect(std::string_view text, const Reading& reading) {
  const TableOptions& options = reading.request.table;
  while (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::int64_t skipped = skip_lines(text, reading);
  const std::optional<char> declared = take_declared_delimiter(text);
  const auto attempt = [&](char delimiter) {
    Trial trial{delimiter, first_records({text, 1 + skipped, delimiter, reading.path})};
    measure(trial);
    return trial;
  };
  const bool label_list = wants_only_labels(reading) && reading.inputs[0]->part.empty();
  Trial best;
  if (const auto given = options.delimiter ? options.delimiter : declared) {
    best = attempt(*given);
    if (label_list && best.width > 1 && splits_labels(best)) best = attempt(kOneColumn);
  } else {
    best = attempt(kOneColumn);
    const std::string_view start =
        best.records.empty()
            ? ""
            : std::string_view(text.data(), std::to_address(best.records.back().raw.end()));
    for (const char delimiter : {'\t', ';', ',', '|', kBlanks}) {
      if (start.find(delimiter) == npos) continue;
      if (delimiter == options.decimal && start.find('"') == npos) continue;
      Trial trial = attempt(delimiter);
      if (trial.width < 2 || (label_list && splits_labels(trial))) continue;
      if (beats(trial, best, reading.path)) best = std::move(trial);
    }
  }
  if (best.records.empty()) refuse(reading.path, "has no rows; check the step that wrote it");
  Layout layout;
  layout.text = text;
  layout.skipped_lines = skipped;
  layout.delimiter = best.delimiter;
  layout.width = used_width(best);
  layout.sample = std::move(best.records);
  return layout;
}

char find_decimal(const Layout& layout, const Indices& columns, const Reading& reading) {
  const TableOptions& options = reading.request.table;
  if (options.decimal) return *options.decimal;
  struct Evidence {
    std::size_t cells = 0;
    bool certain = false;
    std::string example;
  };
  Evidence point;
  Evidence comma;
  Evidence padded;  // Integers like 05.
  bool integers = false;
  const auto add = [](Evidence& evidence, const Record& row, std::string_view text) {
    if (evidence.cells++ == 0) evidence.example = fmt::format("line {}: {}", row.line, shown(text));
  };
  for (const Record& row : layout.sample) {
    if (!row.fits(layout.width)) continue;
    for (const std::int64_t column : columns) {
      const std::string_view text = row.cells[column].raw;
      if (!is_number(text)) continue;
      const std::size_t mark = text.find_first_of(".,");
      if (mark == npos) {
        integers = true;
        if (column > 0 && text.size() > 1 && text[0] == '0') add(padded, row, row.raw);
        continue;
      }
      Evidence& evidence = text[mark] == '.' ? point : comma;
      add(evidence, row, text);
      evidence.certain |= !could_be_thousands(text, mark);
    }
  }
  const bool split_fractions = layout.delimiter == ',' && !options.delimiter &&
                               layout.names.empty() && point.cells + comma.cells == 0;
  if (split_fractions && padded.cells > 0) {
    refuse(reading.path,
           "{} may have decimal commas; give --decimal comma if it does, or --delimiter comma",
           padded.example);
  }
  if (split_fractions && layout.width == 2 && columns.size() == 2) {
    note(reading.notes, reading.path,
         "commas are read as delimiters; if they are decimal marks, give --decimal comma");
  }
  const char decimal = comma.cells > point.cells ? ',' : '.';
  const Evidence& evidence = decimal == ',' ? comma : point;
  // Semicolons come from the places where 1.234 is a thousand and 1,234 is not.
  const bool doubtful = layout.delimiter == ';' ? integers : decimal == ',';
  if (evidence.cells > 0 && !evidence.certain && doubtful) {
    refuse(reading.path,
           "{} may be a fraction or have a thousands separator; give --decimal {} for a fraction, "
           "or save the table without separators",
           evidence.example, decimal == ',' ? "comma" : "point");
  }
  if (decimal == ',' && layout.delimiter == kOneColumn) {
    refuse(reading.path,
           "{} may be one number or two; give --decimal comma for one, or --delimiter comma",
           comma.example);
  }
  return decimal;
}

}  // namespace pairsum::io
