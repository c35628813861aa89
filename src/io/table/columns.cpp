// Which of a table's columns are row names, labels, alpha and features.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "io/number.hpp"
#include "io/table/layout.hpp"
#include "io/text.hpp"
#include "pairsum/error.hpp"

namespace pairsum::io {
namespace {

/// id, or a name whose last word is that: sample_id, PassengerId.
bool names_an_id(std::string_view name) {
  if (name.size() < 2 || !is_one_of(name.substr(name.size() - 2), {"id"})) return false;
  if (name.size() == 2) return true;
  const auto before = static_cast<unsigned char>(name[name.size() - 3]);
  return std::string_view("_-. ").find(before) != std::string_view::npos ||
         (std::islower(before) != 0 && name[name.size() - 2] == 'I');
}

class ColumnPlanner {
 public:
  ColumnPlanner(Layout& layout, const Reading& reading)
      : layout_(layout), reading_(reading), taken_(layout.width), index_(layout.width) {
    for (std::size_t column = 0; column < layout.width; ++column) index_[column] = is_index(column);
  }

  void run() {
    layout_.columns.resize(reading_.inputs.size());
    Indices numeric;
    // Labels and alpha come last among the inputs, and choose first.
    for (std::size_t i = reading_.inputs.size(); i-- > 0;) {
      Input& input = *reading_.inputs[i];
      const Indices& columns = layout_.columns[i] = columns_for(input);
      for (const std::int64_t column : columns) {
        if (input.role != Role::points) taken_[column] = true;
        if (input.role != Role::labels) numeric.push_back(column);
      }
    }
    choose_row_names(numeric);
    choose_keys(numeric);
    layout_.decimal = find_decimal(layout_, numeric, reading_);
  }

 private:
  template <class Predicate>
  bool all_cells(std::size_t column, Predicate predicate) const {
    return std::all_of(layout_.sample.begin(), layout_.sample.end(), [&](const Record& row) {
      return column >= row.cells.size() || predicate(row.cells[column].raw);
    });
  }

  /// The index of pandas or R, also after a round trip, or a column that calls itself one.
  bool is_index(std::size_t column) const {
    if (layout_.names.empty() || layout_.width == 1) return false;
    const std::string_view name = layout_.names[static_cast<std::int64_t>(column)];
    if (column == 0 && name.empty()) return layout_.kinds[0] != ColumnKind::empty;
    if (is_further_level(column)) return true;
    if (name.starts_with("Unnamed: 0") || name == "...1") return true;
    const bool named_so = column == 0 && (names_an_id(name) || is_title_of_positions(name));
    return (named_so || name.empty()) && all_cells(column, is_integer) &&
           is_distinct(layout_.sample, column);
  }

  /// pandas gives each level of an index an unnamed column, before the named ones.
  bool is_further_level(std::size_t column) const {
    const auto unnamed = [this](std::size_t c) {
      const std::string_view name = layout_.names[static_cast<std::int64_t>(c)];
      return name.empty() || name == fmt::format("Unnamed: {}", c);
    };
    if (column == 0 || !index_[column - 1] || !unnamed(column - 1) || !unnamed(column))
      return false;
    // Further levels are only needed where the first does not tell the rows apart.
    const bool measured = layout_.is_numeric(column) && !all_cells(column, is_integer);
    return column + 1 < layout_.width && layout_.kinds[column] != ColumnKind::empty &&
           !(measured && is_distinct(layout_.sample, 0));
  }

  bool could_be_labels(std::size_t column) const {
    if (layout_.kinds[column] == ColumnKind::empty) return false;
    if (layout_.sample.size() > 2 && is_distinct(layout_.sample, column)) return false;
    return !layout_.is_numeric(column) || all_cells(column, [](std::string_view text) {
      const double value = parse_number(text).value_or(parse_number(text, ',').value_or(0));
      return !(value > std::floor(value));
    });
  }

  template <class Predicate>
  Indices free_columns(Predicate predicate) const {
    Indices columns = all_indices(static_cast<std::int64_t>(layout_.width));
    std::erase_if(columns, [&](std::size_t c) { return taken_[c] || index_[c] || !predicate(c); });
    return columns;
  }

  Indices named_columns(const Input& input, std::string_view list) const {
    try {
      return choose_columns(list, layout_.names, static_cast<std::int64_t>(layout_.width),
                            reading_.path);
    } catch (const InputError& error) {
      if (!reading_.request.transpose || input.role == Role::points) throw;
      throw InputError(fmt::format(
          "{}; --transpose leaves {} in a column, so save such a row as a "
          "file of its own",
          error.what(), input.role == Role::labels ? "labels" : reading_.request.alpha_name));
    }
  }

  Indices label_column(const Input& input) const {
    Indices columns = input.part.empty() ? free_columns([](std::size_t) { return true; })
                                         : named_columns(input, input.part);
    if (columns.size() > 1 && input.part.empty()) {
      const Indices likely = free_columns([this](std::size_t c) { return could_be_labels(c); });
      if (!likely.empty()) columns = likely;
    }
    if (columns.size() != 1) {
      refuse(reading_.path, "the labels could be in any of the columns {}; name one, as in {}:NAME",
             column_list(columns, layout_.names, 40), reading_.path);
    }
    if (input.part.empty() && layout_.width > 1) {
      tell("labels from column " + column_list(columns, layout_.names));
    }
    return columns;
  }

  Indices columns_for(Input& input) {
    if (input.role == Role::labels) return label_column(input);
    // After --transpose the features are the table's rows, which are chosen later.
    const std::string features =
        reading_.request.transpose ? "" : std::exchange(input.features, {});
    if (!input.part.empty() && !features.empty()) {
      refuse(input.name, "--features also chooses columns; give only one of the two");
    }
    const bool chosen = !input.part.empty() || !features.empty();
    if (!chosen && input.role == Role::alpha && reading_.inputs[0]->role == Role::points) {
      refuse(input.name, "also holds points, so name the column of {}, as in {}:NAME",
             reading_.request.alpha_name, input.name);
    }
    Indices columns = chosen ? named_columns(input, input.part + features) : numeric_columns(input);
    if (input.role == Role::points || (!chosen && layout_.width > 1)) {
      const char* meaning = input.role == Role::alpha    ? reading_.request.alpha_name
                            : reading_.request.transpose ? "points"
                                                         : "features";
      tell(fmt::format(
          "{} from {}{}", meaning,
          layout_.names.empty() && columns.size() == layout_.width
              ? counted(columns.size(), "column")
              : counted(columns.size(), "column") + ": " + column_list(columns, layout_.names),
          layout_.names.empty() ? " (no header)"
                                : fmt::format(" (header on line {})", layout_.header_line)));
    }
    return columns;
  }

  Indices numeric_columns(const Input& input) {
    Indices columns = free_columns([this](std::size_t c) { return layout_.is_numeric(c); });
    if (columns.empty()) {
      refuse(reading_.path,
             "has no column of numbers to use: line {} is {}; if its cells or numbers are marked "
             "in an unusual way, give --delimiter or --decimal; if other lines precede the table, "
             "--skip-lines; to use True and False as 1 and 0, --features",
             layout_.sample[0].line, shown(layout_.sample[0].raw));
    }
    layout_.left_out = free_columns([this](std::size_t c) { return !layout_.is_numeric(c); });
    Indices indexes = all_indices(static_cast<std::int64_t>(layout_.width));
    std::erase_if(indexes, [this](std::size_t c) { return !index_[c] || taken_[c]; });
    if (!indexes.empty())
      tell("left out as an index: column " + column_list(indexes, layout_.names));
    constexpr std::size_t kConvincing = 8;
    if (columns.size() > 1 && layout_.sample.size() >= kConvincing &&
        is_counter(layout_.sample, columns[0])) {
      tell(fmt::format(
          "column {} counts the rows; {}", column_list({columns[0]}, layout_.names),
          input.role == Role::alpha
              ? fmt::format("to leave it out, name the others, as in {}:NAME", input.name)
              : "if it is no feature, choose with --features"));
    }
    return columns;
  }

  void choose_row_names(const Indices& numeric) {
    if (taken_[0] || std::find(numeric.begin(), numeric.end(), 0) != numeric.end()) return;
    if (index_[0] || (layout_.kinds[0] == ColumnKind::text && is_distinct(layout_.sample, 0))) {
      layout_.row_names = 0;
    }
  }

  /// Only where labels or alpha come from another file than the points.
  void choose_keys(const Indices& numeric) {
    constexpr std::size_t kMostKeys = 3;
    const Request& request = reading_.request;
    const auto in_this_file =
        std::count_if(reading_.inputs.begin(), reading_.inputs.end(),
                      [](auto* input) { return input->role != Role::points; });
    const auto given = (request.labels.empty() ? 0 : 1) + std::ssize(request.more_labels) +
                       (request.alpha.empty() ? 0 : 1);
    if (request.pairing == Pairing::position ||
        (reading_.holds_points() && given == in_this_file)) {
      return;
    }
    Indices levels = all_indices(std::find(index_.begin(), index_.end(), false) - index_.begin());
    if (levels.size() > 1) layout_.keys.push_back(std::move(levels));
    std::vector<bool> used(layout_.width);
    for (const std::int64_t column : numeric) used[column] = true;
    for (std::size_t c = 0; c < layout_.width && layout_.keys.size() < kMostKeys; ++c) {
      if (taken_[c] || c == layout_.row_names) continue;
      const bool id = c == 0 || (!layout_.names.empty() && names_an_id(layout_.names[c]));
      if (used[c] && (!id || layout_.names.empty())) continue;
      const bool names = layout_.kinds[c] == ColumnKind::text || all_cells(c, is_integer);
      if (names && is_distinct(layout_.sample, c)) {
        layout_.keys.push_back({static_cast<std::int64_t>(c)});
      }
    }
  }

  void tell(const std::string& what) const { note(reading_.notes, reading_.path, what); }

  Layout& layout_;
  const Reading& reading_;
  std::vector<bool> taken_;  ///< By labels or alpha.
  std::vector<bool> index_;
};

}  // namespace

void assign_columns(Layout& layout, const Reading& reading) {
  ColumnPlanner(layout, reading).run();
}

}  // namespace pairsum::io
