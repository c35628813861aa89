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
  if (rows == points.rows || input.labels.own) return;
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

Strings positions_from(int first, std::int64_t count) {
  Strings names;
  for (std::int64_t i = 0; i < count; ++i) names.push_back(std::to_string(first + i));
  return names;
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

/// R turns AAAC-1 into AAAC.1, and other programs into AAAC_1. 101 may be 00101 or 101.0.
Strings in_one_spelling(const Strings& names) {
  Strings result;
  for (std::int64_t i = 0; i < names.size(); ++i) {
    std::string name(names[i]);
    std::replace_if(
        name.begin(), name.end(), [](unsigned char c) { return c == ' ' || std::ispunct(c); }, '.');
    if (name.ends_with(".0") && is_integer(name.substr(0, name.size() - 2)))
      name.resize(name.size() - 2);
    if (is_integer(name)) name.erase(0, std::min(name.find_first_not_of('0'), name.size() - 1));
    result.push_back(name);
  }
  return result;
}

struct Key {
  const Strings* names;
  std::string_view title{};
  bool feature = false;
  bool row_names = false;
  bool repeats = false;
};

std::vector<Key> keys_of(const Input& input) {
  std::vector<Key> keys{{&input.matrix.row_names, input.row_names_title, false, true}};
  for (const RowKey& key : input.keys) {
    keys.push_back({&key.names, key.title, key.feature, false, key.repeats});
  }
  std::erase_if(keys, [](const Key& key) { return key.names->empty(); });
  return keys;
}

bool are_one_title(std::string_view own, std::string_view other) {
  return !own.empty() && folded(own) == folded(other);
}

/// Two columns of small integers easily agree by chance, so they need more than their values.
bool may_name_the_same(const Key& own, const Key& other) {
  if (own.repeats || other.repeats) return false;
  const int positions = (are_positions(*own.names) ? 1 : 0) + (are_positions(*other.names) ? 1 : 0);
  if (are_one_title(own.title, other.title)) {
    return own.feature || positions < 2;
  }
  if (own.feature || positions > 0) return false;
  return (own.row_names && other.row_names) || !are_small_integers(*own.names);
}

/// Refuses two lists that name rows, and yet cannot be paired. Other columns than row names do so
/// only if they share a name, and integers only if they share half or a title, lest that be chance.
void refuse_other_names(const Input& points, const Input& input, const Key& own, const Key& other) {
  const auto known = set_of(*own.names);
  Indices strangers = all_indices(other.names->size());
  std::erase_if(strangers, [&](std::int64_t row) { return known.contains((*other.names)[row]); });
  const std::int64_t shared = other.names->size() - std::ssize(strangers);
  if (is_integer((*own.names)[0]) || is_integer((*other.names)[0])) {
    const bool titled = own.row_names && other.row_names && are_one_title(own.title, other.title) &&
                        !are_positions(*own.names) && !are_positions(*other.names);
    if (2 * shared < other.names->size() && !titled) return;
  } else if (shared == 0 && !(own.row_names && other.row_names)) {
    return;
  }
  refuse(input.name,
         "its rows cannot be paired by name with those of {}: {}; give both files the same names, "
         "or {}",
         points.name,
         strangers.empty() ? "some names come twice"
                           : fmt::format("{} has no {}, which is in row {} (from 0)", points.name,
                                         shown((*other.names)[strangers[0]]), strangers[0]),
         kInOrder);
}

/// A fresh index tells nothing of the order, where a former one beside it may.
const Strings& numbering_of(const Input& input) {
  const Strings& names = input.matrix.row_names;
  if (!names.empty() && !are_positions(names)) return names;
  const auto former = std::ranges::find_if(
      input.keys, [](const RowKey& key) { return key.former_index && !are_positions(key.names); });
  return former == input.keys.end() ? names : former->names;
}

/// Row numbers in another order may name the points, or be left over from before a shuffle.
void refuse_other_numbering(const Input& points, const Input& input, Strings own, Strings other) {
  if (other.empty() && input.numbered) other = positions_from(0, own.size());
  if (other.empty() || own == other || (own.empty() && are_positions(other))) return;
  if (own.empty() && are_small_integers(other)) {
    own = positions_from(set_of(other).contains("0") ? 0 : 1, other.size());
  }
  if (own.empty() || !match_names(own, other)) return;
  refuse(input.name,
         "numbers its rows in another order than {} has them, so they could be paired by number or "
         "by position; save both in one order, or give {}",
         points.name, kInOrder);
}

/// An id that repeats cannot pair the rows, but it can show that they are in another order. It may
/// have repeated within the first rows of only one of the files.
void refuse_other_order(const Input& points, const Input& input) {
  const auto sorted = [](const Strings& names) {
    std::vector<std::string_view> all(names.size());
    for (std::int64_t i = 0; i < names.size(); ++i) all[i] = names[i];
    std::ranges::sort(all);
    return all;
  };
  for (const Key& own : keys_of(points)) {
    for (const Key& other : keys_of(input)) {
      if (!(own.repeats || other.repeats) || !are_one_title(own.title, other.title)) continue;
      const Strings ours = in_one_spelling(*own.names);
      const Strings theirs = in_one_spelling(*other.names);
      if (ours == theirs || sorted(ours) != sorted(theirs)) continue;
      refuse(input.name,
             "its column {} has the values of {} in another order, and some come twice; save both "
             "in one order, or give {}",
             shown(other.title), points.name, kInOrder);
    }
  }
}

std::optional<Indices> pair_by_name(const Input& points, const Input& input, Notes& notes) {
  std::vector<std::pair<Key, Key>> pairs;  // The points' and the input's, likeliest first.
  for (const Key& own : keys_of(points)) {
    for (const Key& other : keys_of(input)) {
      if (may_name_the_same(own, other)) pairs.emplace_back(own, other);
    }
  }
  const bool features_chosen = !points.chosen.empty() || !points.part.empty();
  for (const auto& [own, other] : pairs) {
    const bool same = *own.names == *other.names;
    if (!own.feature || (same ? features_chosen : !match_names(*own.names, *other.names))) continue;
    refuse(
        points.name,
        "column {} would be a feature, but {} has its values too; if it names the rows, leave it "
        "out with --features, and otherwise give {}",
        shown(own.title), input.name, kInOrder);
  }
  std::erase_if(pairs, [](const auto& pair) { return pair.first.feature; });
  bool agree = false;  // In a column that has a name twice, and so cannot show the order alone.
  for (const auto& [own, other] : pairs) {
    const bool same = *own.names == *other.names;
    if (same && pairs.size() == 1) return std::nullopt;
    auto order = match_names(*own.names, *other.names);
    if (!order) order = match_names(in_one_spelling(*own.names), in_one_spelling(*other.names));
    agree |= same;
    if (!order) continue;
    if (same) return std::nullopt;
    note(notes, input.name,
         fmt::format("rows matched by name{} to those of {}",
                     other.title.empty() ? "" : " in column " + shown(other.title), points.name));
    return order;
  }
  if (agree) return std::nullopt;
  for (const auto& [own, other] : pairs) refuse_other_names(points, input, own, other);
  refuse_other_numbering(points, input, points.matrix.row_names, input.matrix.row_names);
  refuse_other_numbering(points, input, numbering_of(points), numbering_of(input));
  refuse_other_order(points, input);
  return std::nullopt;
}

}  // namespace

std::optional<Indices> pair_rows(const Input& points, const Input& input, Pairing pairing,
                                 Notes& notes) {
  check_count(points.matrix.view, input);
  if (pairing == Pairing::position) return std::nullopt;
  return pair_by_name(points, input, notes);
}

}  // namespace pairsum::io
