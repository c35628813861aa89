#include "io/pairing.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "io/number.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

constexpr const char* kInOrder = "--pair position if the rows are in the same order";

void check_count(const MatrixView& points, const Input& input) {
  const bool labels = input.role == Role::labels;
  const std::int64_t rows = labels ? std::ssize(input.labels.codes) : input.matrix.view.rows;
  if (rows == points.rows) return;
  const char* remedy = "it needs one for each point";
  if (std::abs(rows - points.rows) == 1) {
    remedy = "it needs one for each point (if a table's first line was misjudged, give --header)";
  }
  if (rows == points.columns) remedy = "if the points are its columns, give --transpose";
  refuse(input.name, "has {}, but {} has {}; {}", counted(rows, labels ? "label" : "row"),
         points.name, counted(points.rows, "point"), remedy);
}

/// Whether the names are only positions, which a program gives afresh to each table it writes.
bool are_positions(const Strings& names) {
  const int first = names[0] == "1" ? 1 : 0;
  for (std::int64_t i = 0; i < names.size(); ++i) {
    if (names[i] != std::to_string(first + i)) return false;
  }
  return true;
}

/// Whether they could be positions in another order, as ranks are too.
bool are_small_integers(const Strings& names) {
  for (std::int64_t i = 0; i < names.size(); ++i) {
    if (!is_integer(names[i]) || parse_number(names[i]) > static_cast<double>(names.size())) {
      return false;
    }
  }
  return true;
}

/// R turns AAAC-1 into AAAC.1, and other programs into AAAC_1.
Strings with_one_sign(const Strings& names) {
  Strings result;
  for (std::int64_t i = 0; i < names.size(); ++i) {
    std::string name(names[i]);
    std::replace_if(
        name.begin(), name.end(), [](unsigned char c) { return c == ' ' || std::ispunct(c); }, '.');
    result.push_back(name);
  }
  return result;
}

/// Without the start and the end that all share, such as a sample's name.
Strings stems(const Strings& names) {
  std::string_view start = names[0];
  std::string_view end = names[0];
  for (std::int64_t i = 1; i < names.size(); ++i) {
    while (!names[i].starts_with(start)) start.remove_suffix(1);
    while (!names[i].ends_with(end)) end.remove_prefix(1);
  }
  Strings result;
  for (std::int64_t i = 0; i < names.size(); ++i) {
    const std::string_view rest = names[i].substr(start.size());
    result.push_back(rest.substr(0, rest.size() - std::min(end.size(), rest.size())));
  }
  return result;
}

/// The rows of `names` whose name `others` has too, but in another row.
Indices misplaced(const Strings& names, const Strings& others) {
  const auto known = set_of(others);
  Indices rows = all_indices(names.size());
  std::erase_if(rows,
                [&](std::int64_t i) { return names[i] == others[i] || !known.contains(names[i]); });
  return rows;
}

class RowPairer {
 public:
  RowPairer(const Input& points, const Input& input, Notes& notes)
      : points_(points), input_(input), notes_(notes) {
    for (const Key& own : keys_of(points)) {
      for (const Key& other : keys_of(input)) {
        if (may_name_the_same(own, other)) pairs_.emplace_back(own, other);
      }
    }
  }

  std::optional<Indices> run() const {
    for (const auto& [own, other] : pairs_) {
      const bool same = *own.names == *other.names;
      if (same && own.feature) {
        note_shared_feature(own);
        continue;
      }
      if (same && pairs_.size() == 1) return std::nullopt;
      auto order = match_names(*own.names, *other.names);
      if (!order) continue;
      if (same) return std::nullopt;
      if (own.feature) refuse_feature(own);
      tell_matched(other, "");
      return order;
    }
    for (const auto& [own, other] : pairs_) {
      if (own.feature) continue;
      const Strings wanted = with_one_sign(*own.names);
      const Strings given = with_one_sign(*other.names);
      if (auto order = match_names(wanted, given)) {
        tell_matched(other, ", but for their punctuation");
        return order;
      }
      refuse_another_order(wanted, given, other);
    }
    return by_row_numbers();
  }

 private:
  struct Key {
    const Strings* names;
    std::string_view title{};
    bool feature = false;
    bool row_names = false;
  };

  static std::vector<Key> keys_of(const Input& input) {
    std::vector<Key> keys{{&input.matrix.row_names, input.row_names_title, false, true}};
    for (const RowKey& key : input.keys) keys.push_back({&key.names, key.title, key.feature});
    std::erase_if(keys, [](const Key& key) { return key.names->empty(); });
    return keys;
  }

  /// Two columns of small integers easily agree by chance, so they need more than their values.
  static bool may_name_the_same(const Key& own, const Key& other) {
    const int positions =
        (are_positions(*own.names) ? 1 : 0) + (are_positions(*other.names) ? 1 : 0);
    if (!own.title.empty() && folded(own.title) == folded(other.title)) {
      return own.feature || positions < 2;
    }
    if (own.feature || positions > 0) return false;
    return (own.row_names && other.row_names) || !are_small_integers(*own.names);
  }

  void refuse_another_order(const Strings& wanted, const Strings& given, const Key& key) const {
    Indices rows = misplaced(given, wanted);
    if (is_integer(given[0]) && 2 * std::ssize(rows) < given.size()) rows.clear();
    if (rows.empty()) {
      const Strings wanted_stems = stems(wanted);
      const Strings given_stems = stems(given);
      if (match_names(wanted_stems, given_stems)) rows = misplaced(given_stems, wanted_stems);
    }
    if (rows.empty()) return;
    std::string reason = "some names come twice";
    if (const auto stranger = first_stranger(given, wanted)) {
      reason = fmt::format("{} has no {}", points_.name, shown((*key.names)[*stranger]));
    } else if (first_stranger(wanted, given)) {
      reason = "some points' names are not in it";
    }
    refuse(input_.name,
           "seems to list the rows of {} in another order, first {} in row {} (from 0), but they "
           "cannot be paired by name: {}; give both files the same names, or {}",
           points_.name, shown((*key.names)[rows[0]]), rows[0], reason, kInOrder);
  }

  /// The first row of `names` whose name `others` lacks.
  static std::optional<std::int64_t> first_stranger(const Strings& names, const Strings& others) {
    const auto known = set_of(others);
    for (std::int64_t i = 0; i < names.size(); ++i) {
      if (!known.contains(names[i])) return i;
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse_feature(const Key& key) const {
    refuse(input_.name,
           "has the values of column {} in another order than {} does, where that column is a "
           "feature; if it names the rows, leave it out with --features, or give {}",
           shown(key.title), points_.name, kInOrder);
  }

  void note_shared_feature(const Key& key) const {
    note(notes_, points_.name,
         fmt::format("column {} is a feature, and {} has it too; if it only names the rows, leave "
                     "it out with --features",
                     shown(key.title), input_.name));
  }

  void tell_matched(const Key& key, const char* remark) const {
    note(notes_, input_.name,
         fmt::format("rows matched by name{} to those of {}{}",
                     key.title.empty() ? "" : " in column " + shown(key.title), points_.name,
                     remark));
  }

  /// No names agree, unless one file's are positions.
  std::optional<Indices> by_row_numbers() const {
    const Strings& own = points_.matrix.row_names;
    const Strings& other = input_.matrix.row_names;
    if (other.empty() || own == other) return std::nullopt;
    if (own.empty()) {
      if (are_small_integers(other) && !are_positions(other)) {
        note(notes_, input_.name,
             fmt::format("its rows are numbered out of order, and those of {} have no numbers, so "
                         "rows are paired in order, as by --pair position",
                         points_.name));
      }
      return std::nullopt;
    }
    if (match_names(own, other)) {
      refuse(input_.name,
             "numbers its rows in another order than {} does, so they could be paired by number or "
             "by position; save both in one order, or give {}",
             points_.name, kInOrder);
    }
    note(notes_, input_.name,
         fmt::format("its row names differ from those of {}, so rows are paired in order, as by "
                     "--pair position",
                     points_.name));
    return std::nullopt;
  }

  const Input& points_;
  const Input& input_;
  Notes& notes_;
  std::vector<std::pair<Key, Key>> pairs_;  ///< The points' and the input's, likeliest first.
};

}  // namespace

std::optional<Indices> pair_rows(const Input& points, const Input& input, Pairing pairing,
                                 Notes& notes) {
  check_count(points.matrix.view, input);
  if (pairing == Pairing::position) return std::nullopt;
  return RowPairer(points, input, notes).run();
}

}  // namespace pairsum::io
