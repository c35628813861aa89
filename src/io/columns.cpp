#include "io/columns.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "io/number.hpp"
#include "pairsum/error.hpp"

namespace pairsum::io {
namespace {

/// So many rows hardly look like row numbers by chance.
constexpr std::int64_t kConvincing = 8;

/// id, a name whose last word is that (sample_id, PassengerId), or what GIS programs call theirs.
bool names_an_id(std::string_view name) {
  if (is_one_of(name, {"id", "fid", "gid", "oid", "objectid", "ogc_fid"})) return true;
  if (name.size() < 3 || !is_one_of(name.substr(name.size() - 2), {"id"})) return false;
  const auto before = static_cast<unsigned char>(name[name.size() - 3]);
  return std::string_view("_-. ").find(before) != std::string_view::npos ||
         (std::islower(before) != 0 && name[name.size() - 2] == 'I');
}

/// What pandas and R call an index that has been through a file.
bool names_an_old_index(std::string_view name) {
  return name.starts_with("Unnamed: 0") || name == "...1" || name.starts_with("__index_level_");
}

bool names_positions(std::string_view name) {
  return is_one_of(name, {"index", "idx", "row", "rownames", "row.names"}) ||
         names_an_old_index(name);
}

/// What pandas and polars call an index that has become a column, also after a merge.
bool names_a_former_index(std::string_view name) {
  const auto is_numbered = [name](std::string_view stem) {
    return name.starts_with(stem) && is_integer(name.substr(stem.size()));
  };
  return is_one_of(name, {"index", "idx", "index_x", "index_y", "row_nr"}) ||
         is_numbered("level_") || is_numbered("index.") || names_an_old_index(name);
}

/// The columns as a list for --features, by names where numbers could be taken for names.
std::string as_list(Indices columns, const Strings& names) {
  bool by_name = false;
  for (std::int64_t i = 0; i < names.size(); ++i) by_name |= is_integer(names[i]);
  const auto word = [&](std::int64_t column) {
    return by_name ? std::string(names[column]) : std::to_string(column + 1);
  };
  std::sort(columns.begin(), columns.end());
  std::string list;
  for (auto first = columns.begin(); first != columns.end();) {
    auto last = std::adjacent_find(first, columns.end(), [](auto a, auto b) { return b != a + 1; });
    if (last == columns.end()) --last;
    if (!list.empty()) list += ',';
    list += last == first ? word(*first) : fmt::format("{}-{}", word(*first), word(*last));
    first = last + 1;
  }
  return by_name ? fmt::format("'{}'", list) : list;
}

/// What to type so that `input` gets these columns.
std::string as_choice(const Indices& columns, const Schema& schema, const Input& input,
                      const Reading& reading) {
  const bool features = &input == &reading.points && !reading.request.transpose;
  return (features ? "--features " : reading.path + ":") + as_list(columns, schema.names);
}

/// Those of another file's `count` columns that stand where the points' chosen ones do, if that
/// can be told. Its index columns count only if both files have the same width.
std::optional<Indices> same_places(const Input& points, std::int64_t count,
                                   const std::vector<bool>& index, bool leading) {
  const auto is_index = [&](std::int64_t c) { return !index.empty() && index[c]; };
  if (count == points.columns_in_file && std::ranges::none_of(points.chosen, is_index))
    return points.chosen;
  Indices others = all_indices(count);
  std::erase_if(others, is_index);
  if (leading ? others.size() < points.chosen.size() : std::ssize(others) != points.columns_in_file)
    return std::nullopt;
  Indices columns = points.chosen;
  for (std::int64_t& column : columns) column = others[column];
  return columns;
}

class ColumnPlanner {
 public:
  ColumnPlanner(const Schema& schema, const Reading& reading)
      : schema_(schema), reading_(reading), width_(std::ssize(schema.columns)), uses_(width_) {
    for (std::int64_t column = 0; column < width_; ++column) index_.push_back(is_index(column));
  }

  ColumnPlan run() && {
    plan_.inputs.resize(reading_.inputs.size());
    // Labels and alpha come last among the inputs, and choose first.
    for (std::size_t i = reading_.inputs.size(); i-- > 0;) {
      Input& input = *reading_.inputs[i];
      plan_.inputs[i] = input.role == Role::labels ? label_column(input) : numbers_for(input);
      for (const std::int64_t column : plan_.inputs[i]) {
        if (!uses_[column]) uses_[column] = input.role;
      }
    }
    choose_keys();
    return std::move(plan_);
  }

 private:
  std::string_view name_of(std::int64_t column) const {
    return schema_.names.empty() ? "" : schema_.names[column];
  }

  bool is_marked_as_index(std::int64_t at) const {
    return schema_.columns[at].index || names_an_old_index(name_of(at));
  }

  bool is_index(std::int64_t at) const {
    const Column& column = schema_.columns[at];
    const std::string_view name = name_of(at);
    if (schema_.names.empty() || width_ == 1) return false;
    if (is_marked_as_index(at)) return true;
    if (column.kind == Column::Kind::other) return false;
    // pandas gives each level of an index an unnamed column, and needs a further one only where the
    // first does not tell the rows apart.
    const auto unnamed = [this](std::int64_t c) {
      return name_of(c).empty() || name_of(c) == fmt::format("Unnamed: {}", c);
    };
    if (at == 0 && name.empty()) return true;
    if (at > 0 && at + 1 < width_ && unnamed(at) && unnamed(at - 1) && index_[at - 1]) {
      return !column.fractions || !schema_.columns[0].distinct;
    }
    const bool positions = name.empty() || (at == 0 && names_positions(name));
    return is_whole(at) && (names_an_id(name) || (positions && column.distinct));
  }

  /// After a merge or a missing value, pandas writes the id 101 as 101.0.
  bool is_whole(std::int64_t at) const {
    const Column& column = schema_.columns[at];
    const bool is_named_so = names_an_id(name_of(at)) || names_a_former_index(name_of(at));
    return column.integers ||
           (is_named_so && column.kind == Column::Kind::number && !column.fractions);
  }

  bool is_free(std::int64_t column) const {
    return uses_[column].value_or(Role::points) == Role::points;
  }

  /// Those that are neither labels nor alpha, and pass the test.
  template <class Test>
  Indices free_columns(Test test) const {
    Indices columns = all_indices(width_);
    std::erase_if(columns, [&](std::int64_t c) { return !is_free(c) || !test(c); });
    return columns;
  }

  Column::Kind kind_of(std::int64_t column) const { return schema_.columns[column].kind; }
  bool can_be_text(std::int64_t column) const {
    return kind_of(column) != Column::Kind::other && kind_of(column) != Column::Kind::list;
  }
  /// An id that several rows share, such as cluster_id.
  bool names_groups(std::int64_t column) const {
    return names_an_id(name_of(column)) && !schema_.columns[column].distinct;
  }

  Indices named_columns(const Input& input) const try {
    return choose_columns(input.part, schema_.names, width_, reading_.path);
  } catch (const InputError& error) {
    if (!reading_.request.transpose || input.role == Role::points) throw;
    throw InputError(fmt::format(
        "{}; --transpose leaves {} in a column, so save such a row as a file of its own",
        error.what(), input.role == Role::labels ? "labels" : reading_.request.alpha_name));
  }

  /// Unnamed, they are the only column whose values repeat and are no fractions.
  Indices label_column(const Input& input) const {
    Indices columns = free_columns([this](std::int64_t c) {
      const Column& column = schema_.columns[c];
      return (!index_[c] || names_groups(c)) && can_be_text(c) && !column.fractions &&
             !(column.distinct && schema_.sampled > 2);
    });
    if (columns.empty()) columns = free_columns([this](std::int64_t c) { return !index_[c]; });
    if (!input.part.empty()) columns = named_columns(input);
    if (columns.size() != 1) {
      refuse(reading_.path, "the labels could be in any of the columns {}; name one, as in {}:NAME",
             column_list(columns, schema_.names, 40), reading_.path);
    }
    if (input.part.empty() && width_ > 1) {
      tell("labels from column " + column_list(columns, schema_.names));
    }
    return columns;
  }

  Indices numbers_for(Input& input) {
    const Request& request = reading_.request;
    std::optional<Indices> chosen;
    if (!input.part.empty()) {
      if (!request.transpose && !std::exchange(input.features, {}).empty() &&
          &input == &reading_.points) {
        refuse(input.name, "--features also chooses columns; give only one of the two");
      }
      chosen = named_columns(input);
    } else if (input.role == Role::alpha && reading_.inputs[0]->role == Role::points) {
      refuse(input.name, "also holds points, so name the column of {}, as in {}:NAME",
             request.alpha_name, input.name);
    } else if (!request.transpose) {  // Otherwise the features are rows, and are chosen later.
      chosen = choose_features(input, reading_.points, schema_.names, width_, index_);
    }
    const Indices columns = chosen ? *chosen : default_columns(input);
    if (input.role == Role::points || (!chosen && width_ > 1)) {
      const char* meaning = input.role == Role::alpha ? request.alpha_name
                            : request.transpose       ? "points"
                                                      : "features";
      const bool all = schema_.names.empty() && std::ssize(columns) == width_;
      tell(fmt::format("{} from {}{}{}", meaning, counted(columns.size(), "column"),
                       all ? "" : ": " + column_list(columns, schema_.names), schema_.remark));
    }
    return columns;
  }

  /// R reads its own row numbers back as X, which beside a Y is a coordinate.
  bool is_former_index(std::int64_t at) const {
    const Column& column = schema_.columns[at];
    const std::string_view name = name_of(at);
    if (!is_whole(at)) return false;
    if (name != "X" && name != "X.1") return names_a_former_index(name);
    return column.distinct && schema_.sampled >= kConvincing &&
           !set_of(schema_.names).contains("Y");
  }

  void refuse_row_numbers(const Indices& features, const Input& input) const {
    const bool counts = schema_.sampled >= kConvincing && schema_.columns[features[0]].counts;
    const auto is_doubtful = [&](std::int64_t c) {
      return (counts && c == features[0]) || is_former_index(c);
    };
    Indices rest = features;
    if (std::erase_if(rest, is_doubtful) == 0 || rest.empty()) return;
    refuse(reading_.path, "column {} {}; give {} to leave it out, or {} to use it",
           column_list({*std::ranges::find_if(features, is_doubtful)}, schema_.names),
           counts ? "counts the rows" : "looks like a former index",
           as_choice(rest, schema_, input, reading_),
           as_choice(features, schema_, input, reading_));
  }

  /// Every column of numbers, or a column of lists where there is no other.
  Indices default_columns(const Input& input) {
    Indices columns =
        free_columns([this](auto c) { return !index_[c] && kind_of(c) == Column::Kind::number; });
    Indices lists =
        free_columns([this](std::int64_t c) { return kind_of(c) == Column::Kind::list; });
    if (!lists.empty() && input.role == Role::points) {
      lists.insert(lists.end(), columns.begin(), columns.end());
      if (lists.size() == 1) return lists;
      refuse(reading_.path,
             "the points could be in any of the columns {}; name one or several, as in {}:{}",
             column_list(lists, schema_.names, 40), reading_.path, name_of(lists[0]));
    }
    if (columns.empty()) {
      refuse(reading_.path,
             "has no column of numbers to use{}; to use True and False as 1 and 0, --features",
             schema_.advice);
    }
    refuse_row_numbers(columns, input);
    if (index_[0] && is_free(0) && !is_marked_as_index(0) && names_positions(name_of(0))) {
      Indices with = columns;
      with.push_back(0);
      plan_.if_repeated = fmt::format(
          "column {} begins like an index, but repeats a value; give {} to leave it out, or {} to "
          "use it",
          column_list({0}, schema_.names), as_choice(columns, schema_, input, reading_),
          as_choice(with, schema_, input, reading_));
    }
    plan_.left_out =
        free_columns([this](auto c) { return !index_[c] && kind_of(c) != Column::Kind::number; });
    const Indices indexes = free_columns([this](std::int64_t c) { return index_[c]; });
    if (!indexes.empty())
      tell("left out as an index: column " + column_list(indexes, schema_.names));
    return columns;
  }

  /// Whether labels or alpha come from another file than the points.
  bool needs_keys() const {
    const Request& request = reading_.request;
    const auto here = std::count_if(reading_.inputs.begin(), reading_.inputs.end(),
                                    [](auto* input) { return input->role != Role::points; });
    const auto given = (request.labels.empty() ? 0 : 1) + std::ssize(request.more_labels) +
                       (request.alpha.empty() ? 0 : 1);
    return request.pairing == Pairing::automatic && !(reading_.holds_points() && given == here);
  }

  void choose_keys() {
    constexpr std::size_t kMostKeys = 4;
    const auto can_name = [this](std::int64_t at) {
      const Column& column = schema_.columns[at];
      return (column.distinct || (at == 0 && names_groups(at) && !uses_[at])) &&
             (column.kind == Column::Kind::text || is_whole(at));
    };
    Indices levels = all_indices(width_);
    std::erase_if(levels, [this](auto c) { return !schema_.columns[c].index || !can_be_text(c); });
    const std::int64_t first = levels.empty() ? 0 : levels[0];
    const Column& column = schema_.columns[first];
    plan_.has_row_names = !uses_[first] && !names_groups(first) && can_be_text(first) &&
                          (index_[first] || (column.kind == Column::Kind::text && column.distinct));
    if (plan_.has_row_names) plan_.keys.push_back({first});
    if (!needs_keys()) return;
    if (levels.empty()) {
      levels = all_indices(std::find(index_.begin(), index_.end(), false) - index_.begin());
    }
    if (levels.size() > 1) plan_.keys.push_back(std::move(levels));
    for (std::int64_t c = 0; c < width_; ++c) {
      if (!is_free(c) || !can_name(c) || (plan_.has_row_names && c == first)) continue;
      const bool id = names_an_id(name_of(c)) || names_a_former_index(name_of(c)) ||
                      (c == 0 && !schema_.names.empty());
      if (id || (!uses_[c] && plan_.keys.size() < kMostKeys)) plan_.keys.push_back({c});
    }
  }

  void tell(const std::string& what) const { note(reading_.notes, reading_.path, what); }

  const Schema& schema_;
  const Reading& reading_;
  std::int64_t width_;
  std::vector<std::optional<Role>> uses_;
  std::vector<bool> index_;
  ColumnPlan plan_;
};

}  // namespace

ColumnPlan plan_columns(const Schema& schema, const Reading& reading) {
  return ColumnPlanner(schema, reading).run();
}

void note_left_out(const Schema& schema, const ColumnPlan& plan, const Reading& reading) {
  Indices texts;
  Indices booleans;
  for (const std::int64_t column : plan.left_out) {
    (schema.columns[column].kind == Column::Kind::boolean ? booleans : texts).push_back(column);
  }
  if (!texts.empty()) {
    note(reading.notes, reading.path,
         "left out for not holding numbers: column " + column_list(texts, schema.names));
  }
  if (booleans.empty()) return;
  Indices all = plan.inputs.front();
  all.insert(all.end(), booleans.begin(), booleans.end());
  note(
      reading.notes, reading.path,
      fmt::format("left out for holding True and False: column {}; to use them as 1 and 0, give {}",
                  column_list(booleans, schema.names),
                  as_choice(all, schema, *reading.inputs.front(), reading)));
}

std::optional<Indices> choose_features(Input& input, const Input& points, const Strings& names,
                                       std::int64_t count, const std::vector<bool>& index) {
  const std::string list = std::exchange(input.features, {});
  const bool follows = input.role == Role::points && &input != &points;
  if (follows) {
    if (auto same = match_columns(points.matrix.column_names, names)) return same;
  }
  if (list.empty()) return std::nullopt;
  if (!follows || points.chosen.empty()) {
    input.columns_in_file = count;
    return input.chosen = choose_columns(list, names, count, input.name);
  }
  const std::int64_t features = std::ssize(points.chosen);
  const bool leading = points.chosen == all_indices(features);
  const std::optional<Indices> columns = same_places(points, count, index, leading);
  if (!columns || points.matrix.column_names.empty()) return columns;
  if (names.empty()) {
    if (leading || count > features) return columns;
    refuse(input.name,
           "has no names for its columns, so their order may be that of {0} or that of --features; "
           "leave that option out, and give the order of these columns as {0}:NAME,NAME",
           points.name);
  }
  const Strings wanted = all_folded(points.matrix.column_names);
  const Strings own = all_folded(names);
  const auto known = set_of(own);
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    if (own[(*columns)[i]] == wanted[i] || (leading && !known.contains(wanted[i]))) continue;
    refuse(input.name,
           "has {} where {} has the feature {}; give both the same names, or choose its columns "
           "in the points' order, as in {}:NAME,NAME",
           shown(names[(*columns)[i]]), points.name, shown(points.matrix.column_names[i]),
           input.name);
  }
  choose_columns(list, names, count, input.name);  // It refuses a name that this file lacks.
  return columns;
}

RowKeys::RowKeys(const Schema& schema, const ColumnPlan& plan, const Reading& reading)
    : plan_(plan), reading_(reading) {
  const Indices& features = plan.inputs.front();
  for (const Indices& columns : plan.keys) {
    const std::string_view name =
        columns.size() == 1 && !schema.names.empty() ? schema.names[columns[0]] : "";
    keys_.push_back({.title = std::string(names_positions(name) ? "" : name),
                     .feature = reading.holds_points() &&
                                std::count(features.begin(), features.end(), columns[0]) > 0,
                     .repeats = columns.size() == 1 && !schema.columns[columns[0]].distinct,
                     .former_index = names_a_former_index(name)});
  }
}

void RowKeys::deliver() {
  if (plan_.has_row_names && !plan_.if_repeated.empty() &&
      std::ssize(set_of(keys_[0].names)) < keys_[0].names.size()) {
    throw_input_error(reading_.path, plan_.if_repeated);
  }
  for (std::size_t i = reading_.inputs.size(); i-- > 0;) {
    Input& input = *reading_.inputs[i];
    // Columns of the points' own table need no names to be paired with them.
    if (input.role != Role::points && reading_.holds_points() && !reading_.request.transpose) {
      continue;
    }
    input.keys = i == 0 ? std::move(keys_) : keys_;
    if (!plan_.has_row_names) continue;
    input.matrix.row_names = std::move(input.keys.front().names);
    input.row_names_title = input.keys.front().title;
    input.keys.erase(input.keys.begin());
  }
}

}  // namespace pairsum::io
