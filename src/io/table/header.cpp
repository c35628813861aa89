// Where a table's titles end, which line names its columns, and where its rows begin.
#include <algorithm>
#include <set>
#include <utility>

#include "io/limits.hpp"
#include "io/number.hpp"
#include "io/table/layout.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

class HeaderFinder {
 public:
  HeaderFinder(Layout& layout, const Reading& reading)
      : layout_(layout), reading_(reading), rows_(layout.sample), width_(layout.width) {
    layout.kinds = kinds_of(rows_, width_, true);
    for (std::size_t column = 0; column < width_; ++column) {
      if (layout.is_numeric(column)) numeric_.push_back(column);
    }
    for (Record& record : std::exchange(rows_, {})) {
      (layout.is_comment(record) ? comments_ : rows_).push_back(std::move(record));
    }
    if (rows_.empty()) refuse(reading.path, "has only comments; check the step that wrote it");
    layout.regular_line = find_regular_line();
  }

  void run() {
    const std::optional<bool> given = reading_.request.table.header;
    const bool textual = numeric_.empty() || (width_ == 1 && wants_only_labels(reading_));
    const std::optional<std::size_t> worded =
        textual || given == false ? std::nullopt : best_worded_header();
    skip_titles(worded ? *worded : textual ? count_text_titles() : count_titles());
    const std::optional<Record> comment =
        worded || given == false ? std::nullopt : comment_header();
    if (worded || (!comment && given == true) ||
        (!comment && !given && (textual ? is_text_header() : is_numeric_header()))) {
      take_names(rows_.front());
      rows_.erase(rows_.begin());
      if (!rows_.empty() && is_units(rows_.front())) skip_lines(1, "units");
      take_further_levels();
    } else if (comment) {
      take_names(*comment);
    }
    sort_comments();
    if (rows_.empty()) {
      refuse(reading_.path, "has no rows below line {}, which looks like a header",
             layout_.header_line);
    }
    layout_.kinds = kinds_of(rows_, width_, false);
  }

 private:
  struct Tally {
    std::size_t numbers = 0;
    std::size_t words = 0;
  };

  /// What a record has in the numeric columns.
  Tally tally(const Record& record) const {
    Tally found;
    for (const std::size_t column : numeric_) {
      if (column >= record.cells.size()) break;
      found.numbers += resembles_number(record.cells[column].raw) ? 1 : 0;
      found.words += is_word(record.cells[column].raw) ? 1 : 0;
    }
    return found;
  }

  /// The first line from which all is a table: a header or none, and then rows.
  std::int64_t find_regular_line() const {
    const auto is_row = [this](const Record& record) {
      return record.fits(width_) && tally(record).numbers == numeric_.size();
    };
    auto start = std::adjacent_find(rows_.begin(), rows_.end(),
                                    [&](auto& a, auto& b) { return is_row(a) && is_row(b); });
    if (start == rows_.end() || start == rows_.begin()) return 0;
    if (start[-1].fits(width_) && has_only_words(start[-1])) --start;
    const bool irregular =
        std::any_of(rows_.begin(), start, [this](auto& record) { return !record.fits(width_); });
    return irregular ? start->line : 0;
  }

  /// Once the header is known, some lines below it that start with # turn out to be rows.
  void sort_comments() {
    const std::int64_t above = std::max(last_header_line_, layout_.skipped_lines);
    layout_.body_line = above > 0 || rows_.empty() ? above + 1 : rows_.front().line;
    std::erase_if(comments_, [this](const Record& record) {
      if (layout_.is_comment(record)) return record.line == layout_.header_line;
      rows_.push_back(record);
      return true;
    });
    std::sort(rows_.begin(), rows_.end(), [](auto& a, auto& b) { return a.line < b.line; });
    std::erase_if(comments_, [this](const Record& record) {
      return !rows_.empty() && record.line > rows_.front().line;
    });
    layout_.comments_above = std::move(comments_);
  }

  static bool has_only_words(const Record& record) {
    return std::none_of(record.cells.begin(), record.cells.end(),
                        [](Cell cell) { return resembles_number(cell.raw); });
  }

  bool follows_gap(std::size_t index) const {
    return rows_[index].after_gap || (index > 0 && rows_[index - 1].fits(0));
  }

  /// Whether a record has text that rows below it have in a text column, as only a row would.
  bool has_a_label(std::size_t index) const {
    std::set<std::string_view> texts;
    for (const Cell& cell : rows_[index].cells) texts.insert(cell.raw);
    texts.erase("");
    for (std::size_t i = index + 1; i < rows_.size(); ++i) {
      if (!rows_[i].fits(width_) || tally(rows_[i]).numbers == 0) continue;
      for (std::size_t column = 0; column < width_; ++column) {
        if (!layout_.is_numeric(column) && texts.contains(rows_[i].cells[column].raw)) return true;
      }
    }
    return false;
  }

  /// R's write.table gives the column of row names no cell in the header.
  bool is_short_header(std::size_t index) const {
    const Record& record = rows_[index];
    if (record.cells.size() + 1 != width_ || !has_only_words(record)) return false;
    const std::vector<Record> below = layout_.rows_below(index);
    if (below.empty() || !is_distinct(below, 0)) return false;
    if (record.cells[0].quoted && below[0].cells[0].quoted) return true;
    return width_ > 2 && (!layout_.is_numeric(0) || (below.size() > 1 && is_counter(below, 0)));
  }

  bool is_worded_header(std::size_t index) const {
    const Record& record = rows_[index];
    if (!record.fits(width_)) return is_short_header(index);
    const Tally found = tally(record);
    if (found.numbers > 0) return false;
    if (found.words == 0) {  // Labels or booleans, whose only numbers are an unnamed index.
      return (wants_only_labels(reading_) || numeric_.size() == 1) && record.cells[0].raw.empty() &&
             layout_.is_numeric(0) && is_word(record.cells[width_ - 1].raw);
    }
    // 5.1x above a column of numbers is a slip rather than a name.
    if (numeric_.size() == 1) {
      return !is_digit(record.cells[numeric_[0]].raw[0]) && !has_a_label(index);
    }
    return 2 * found.words > numeric_.size() || record.cells[0].raw.empty();
  }

  /// Of the lines of words above the first row, the one with most names.
  std::optional<std::size_t> best_worded_header() const {
    constexpr std::size_t kMostTitles = 200;
    std::optional<std::size_t> best;
    std::size_t most = 0;
    for (std::size_t i = 0; i < std::min(rows_.size(), kMostTitles); ++i) {
      const Record& record = rows_[i];
      const Tally found = tally(record);
      if (record.fits(width_) && found.numbers == numeric_.size()) break;
      if (found.words == 0 && is_number(record.cells[0].raw)) break;
      if (!is_worded_header(i)) continue;
      std::set<std::string_view> names;
      for (const Cell& cell : record.cells) names.insert(cell.raw);
      names.erase("");
      if (names.size() < most + (follows_gap(i) ? 0 : 1)) continue;
      best = i;
      most = names.size();
    }
    return best;
  }

  /// A spreadsheet pads a title to the table's width with empty cells.
  bool is_title(std::size_t index) const {
    const Record& record = rows_[index];
    if (has_a_label(index)) return false;
    if (record.fits(1) && is_word(record.cells[0].raw) && width_ > 1) {
      return record.cells.size() == 1 || numeric_.size() > 1;
    }
    const Tally found = tally(record);
    const bool sentence = record.cells.size() > width_ && is_word(record.cells[0].raw) &&
                          is_word(record.cells.back().raw) && follows_gap(index + 1);
    return !record.fits(width_) && (found.numbers == 0 || found.words > found.numbers || sentence);
  }

  std::size_t count_titles() const {
    std::size_t count = 0;
    while (count + 1 < rows_.size() && is_title(count)) ++count;
    const TableOptions& options = reading_.request.table;
    if (count == 0 || options.header == false || rows_[count].after_gap) return count;
    const Record& above = rows_[count - 1];
    const bool may_be_decimals = layout_.delimiter == ',' && !options.delimiter && width_ == 2 &&
                                 numeric_.size() == 2 &&
                                 rows_[count].raw.find('.') == std::string_view::npos;
    if (layout_.delimiter != kBlanks && has_only_words(above) &&
        (!above.fits(1) || may_be_decimals)) {
      refuse(reading_.path,
             "line {} has {}, but the rows below it have {} cells; correct it, give --header no if "
             "it is a title{}{}",
             above.line, counted(above.cells.size(), "name"), width_,
             layout_.delimiter == ',' ? ", or --decimal comma if commas are decimal marks" : "",
             layout_.advice_for(above.line));
    }
    return count;
  }

  /// Whether no cell of a row comes again in its column, as labels do.
  bool is_unique(std::size_t index) const {
    for (std::size_t i = index + 1; i < rows_.size(); ++i) {
      const auto& cells = rows_[index].cells;
      for (std::size_t c = 0; c < std::min({width_, cells.size(), rows_[i].cells.size()}); ++c) {
        if (rows_[i].cells[c].raw == cells[c].raw && !cells[c].raw.empty()) return false;
      }
    }
    return true;
  }

  /// Among text, only an empty row or another width sets a title apart.
  std::size_t count_text_titles() const {
    constexpr std::size_t kMostTitles = 10;
    const std::int64_t surplus = layout_.surplus_rows(reading_);
    std::size_t count = 0;
    for (std::size_t i = 1; i < std::min(rows_.size(), kMostTitles); ++i) {
      if (!is_unique(i - 1) || is_number(rows_[i - 1].raw)) break;
      const bool odd = count == i - 1 && !rows_[i - 1].fits(width_) && !is_short_header(i - 1);
      if (odd || (follows_gap(i) && static_cast<std::int64_t>(i) <= surplus)) count = i;
    }
    return count;
  }

  bool names_a_wanted_column(const Record& record) const {
    for (const Input* input : reading_.inputs) {
      if (!is_word(input->part)) continue;
      const std::string wanted = folded(input->part);
      for (const Cell& cell : record.cells) {
        if (folded(normalised(cell.raw)) == wanted) return true;
      }
    }
    return false;
  }

  bool is_text_header() const {
    const Record& first = rows_.front();
    if (names_a_wanted_column(first)) return true;
    if (!wants_only_labels(reading_)) return !parse_boolean(first.cells.back().raw);
    if (!first.fits(width_) || !is_unique(0)) return is_short_header(0);
    const std::string_view last = first.cells[width_ - 1].raw;
    if (layout_.surplus_rows(reading_) == 1)
      return is_word(last) || last == "0";  // 0 is pandas' default name.
    if (is_title_of_labels(last)) return true;
    if (is_word(last) && rows_.size() > 2 && !is_distinct(rows_, width_ - 1)) {
      note(reading_.notes, reading_.path,
           fmt::format("{} on line {} is read as a label; if it is a header, give --header yes",
                       shown(last), first.line));
    }
    return false;
  }

  bool is_numeric_header() const {
    const Record& first = rows_.front();
    if (!first.fits(width_)) return false;
    return names_a_wanted_column(first) || numbers_are_names(layout_, reading_);
  }

  /// numpy.savetxt writes its header as the comment just above the rows.
  std::optional<Record> comment_header() const {
    const auto above = std::find_if(comments_.begin(), comments_.end(), [&](const Record& comment) {
      return comment.line + 1 == rows_.front().line;
    });
    if (above == comments_.end() || numeric_.empty() || width_ == 1) return std::nullopt;
    std::string_view text = above->raw.substr(above->raw.find('#') + 1);
    Record names;
    RecordScanner scanner(text, above->line, layout_.delimiter, reading_.path);
    if (!scanner.next(names) || !names.fits(width_) || !has_only_words(names)) return std::nullopt;
    return names;
  }

  /// A row like (cm), (cm), [kg].
  bool is_units(const Record& record) const {
    return has_only_words(record) && tally(record).words > 0 &&
           std::all_of(record.cells.begin(), record.cells.end(), [](Cell cell) {
             return cell.raw.empty() || (cell.raw.starts_with('(') && cell.raw.ends_with(')')) ||
                    (cell.raw.starts_with('[') && cell.raw.ends_with(']'));
           });
  }

  void take_names(const Record& header) {
    if (header.cells.size() + 1 == width_) {
      layout_.names.push_back("");
    } else if (!header.fits(width_)) {
      refuse(reading_.path, "line {} has {}, but the rows below it have {} cells; correct it{}",
             header.line, counted(header.cells.size(), "name"), width_,
             layout_.advice_for(header.line));
    }
    for (const Cell& cell : header.cells) {
      if (layout_.names.size() == static_cast<std::int64_t>(width_)) break;
      layout_.names.push_back(normalised(cell.text().substr(0, limits::kText)));
    }
    layout_.header_line = last_header_line_ = header.line;
  }

  bool repeats_names() const {
    auto names = set_of(layout_.names);
    std::size_t count = width_;
    for (std::size_t column = 0; column < width_; ++column) {
      count -= layout_.names[static_cast<std::int64_t>(column)].empty() ? 1 : 0;
    }
    names.erase("");
    return names.size() < count;
  }

  /// pandas writes each level of the columns' names on a line, with no row name in front.
  bool is_further_level() const {
    const Record& record = rows_.front();
    if (!layout_.names[0].empty() || !record.fits(width_) || !record.cells[0].raw.empty()) {
      return false;
    }
    std::vector<Record> below = layout_.rows_below(0);
    const auto unnamed = [](const Record& row) { return row.cells[0].raw.empty(); };
    below.erase(below.begin(), std::find_if_not(below.begin(), below.end(), unnamed));
    if (below.empty() || std::any_of(below.begin(), below.end(), unnamed)) return false;
    if (last_header_line_ > layout_.header_line) return true;
    if (repeats_names() || is_counter(below, 0) || has_only_words(record)) return true;
    if (reading_.request.table.header) return false;
    refuse(reading_.path,
           "line {0} ({1}) has no row name, so it may be a second line of the header; give "
           "--skip-lines {2} --header yes if it is, or only --header yes if it is a row",
           record.line, shown(record.raw), record.line - 1);
  }

  /// Joins the levels' names, as in size_mean.
  void take_further_levels() {
    const std::int64_t first_line = last_header_line_;
    while (width_ > 1 && rows_.size() > 1 && !wants_only_labels(reading_) && is_further_level()) {
      Strings joined;
      for (std::int64_t column = 0; column < layout_.names.size(); ++column) {
        const std::string_view upper = layout_.names[column];
        const std::string lower = normalised(rows_.front().cells[column].text());
        const char* link = upper.empty() || lower.empty() ? "" : "_";
        joined.push_back(fmt::format("{}{}{}", upper, link, lower.substr(0, limits::kText)));
      }
      layout_.names = std::move(joined);
      last_header_line_ = rows_.front().line;
      rows_.erase(rows_.begin());
    }
    if (last_header_line_ == first_line) {
      if (rows_.size() > 1 && repeats_names()) check_second_level(layout_, reading_);
      return;
    }
    note(reading_.notes, reading_.path,
         fmt::format("lines {} to {} are read as the levels of one header", first_line,
                     last_header_line_));
    if (rows_.size() > 1 && rows_.front().fits(1)) skip_lines(1, "the name of the index");
  }

  void skip_titles(std::size_t count) {
    if (count > 0) skip_lines(count, "a title");
  }

  void skip_lines(std::size_t count, const char* meaning) {
    note(reading_.notes, reading_.path,
         fmt::format("line {} ({}){} skipped as {}", rows_[0].line, shown(rows_[0].raw),
                     count > 1 ? fmt::format(" to line {}", rows_[count - 1].line) : "", meaning));
    rows_.erase(rows_.begin(), rows_.begin() + static_cast<std::ptrdiff_t>(count));
  }

  Layout& layout_;
  const Reading& reading_;
  std::vector<Record>& rows_;
  std::size_t width_;
  std::vector<Record> comments_;
  std::vector<std::size_t> numeric_;
  std::int64_t last_header_line_ = 0;
};

}  // namespace

void find_header(Layout& layout, const Reading& reading) { HeaderFinder(layout, reading).run(); }

}  // namespace pairsum::io
