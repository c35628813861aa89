#include "io/select.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>
#include <unordered_map>

#include "core/element.hpp"
#include "io/bytes.hpp"
#include "io/message.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

class ColumnFinder {
 public:
  ColumnFinder(const Strings& names, std::int64_t count, const std::string& file)
      : names_(names), count_(count), file_(file) {
    for (std::int64_t i = 0; i < names.size(); ++i) {
      exact_[names[i]].push_back(i);
      alike_[folded(names[i])].push_back(i);
    }
  }

  /// An exact name comes first, then a name in another case or spacing, then a number.
  std::optional<std::int64_t> find(std::string_view item) const {
    const std::string name = normalised(item);
    const std::string key = folded(name);
    if (const auto alike = alike_.find(key); alike != alike_.end() && !key.empty()) {
      const auto exact = exact_.find(name);
      const Indices& found = exact == exact_.end() ? alike->second : exact->second;
      if (found.size() == 1) return found[0];
      refuse(file_, "columns {} are all called {}; give a number instead", column_list(found, {}),
             shown(item));
    }
    std::int64_t number = 0;
    const char* end = std::from_chars(key.data(), key.data() + key.size(), number).ptr;
    if (end == key.data() + key.size() && number >= 1 && number <= count_) return number - 1;
    return std::nullopt;
  }

  std::pair<std::int64_t, std::int64_t> range(std::string_view item) const {
    if (const auto column = find(item)) return {*column, *column};
    for (auto dash = item.find('-'); dash != std::string_view::npos;
         dash = item.find('-', dash + 1)) {
      const auto first = find(item.substr(0, dash));
      const auto last = find(item.substr(dash + 1));
      if (first && last && *first <= *last) return {*first, *last};
    }
    if (names_.empty()) {
      refuse(file_, "has no column {}; its columns have no names, so give numbers from 1 to {}",
             shown(item), count_);
    }
    refuse(file_, "has no column {}; give a number from 1 to {}, or one of {}{}", shown(item),
           count_, column_list(all_indices(count_), names_, 40),
           has_escapes(names_.joined()) ? kEncodingAdvice : "");
  }

 private:
  const Strings& names_;
  std::int64_t count_;
  const std::string& file_;
  std::unordered_map<std::string_view, Indices> exact_;
  std::unordered_map<std::string, Indices> alike_;  ///< By folded name.
};

bool are_consecutive(const Indices& indices) {
  return std::ranges::adjacent_find(indices, [](auto a, auto b) { return b != a + 1; }) ==
         indices.end();
}

void replace_by_copy(Matrix& matrix, const Indices& rows, const Indices& columns) {
  MatrixView& view = matrix.view;
  Buffer buffer(view.name);
  append_elements(buffer, view, rows, columns);
  const Bytes copy = std::move(buffer).finish();
  view.data = copy.data.data();
  view.column_stride = element_bytes(view.type);
  view.row_stride = std::ssize(columns) * view.column_stride;
  matrix.owner = copy.owner;
  matrix.mapped = false;
}

}  // namespace

Indices choose_columns(std::string_view list, const Strings& names, std::int64_t count,
                       const std::string& file) {
  const ColumnFinder finder(names, count, file);
  if (const auto column = finder.find(list)) return {*column};  // A name may hold a comma.
  Indices columns;
  std::vector<bool> taken(count);
  for (std::size_t begin = 0; begin <= list.size();) {
    const std::size_t end = std::min(list.find(',', begin), list.size());
    const auto [first, last] = finder.range(list.substr(begin, end - begin));
    for (std::int64_t column = first; column <= last; ++column) {
      if (taken[column]) {
        refuse(file, "{} names column {} twice", shown(list), column_list({column}, names));
      }
      taken[column] = true;
      columns.push_back(column);
    }
    begin = end + 1;
  }
  return columns;
}

std::string column_list(const Indices& columns, const Strings& names, std::size_t most) {
  std::vector<std::string> items;
  items.reserve(columns.size());
  for (const std::int64_t column : columns) {
    const bool named = !names.empty() && !names[column].empty();
    items.push_back(named ? shown(names[column]) : std::to_string(column + 1));
  }
  return listed(items, most);
}

Indices all_indices(std::int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

std::unordered_set<std::string_view> set_of(const Strings& names) {
  std::unordered_set<std::string_view> set;
  for (std::int64_t i = 0; i < names.size(); ++i) set.insert(names[i]);
  return set;
}

std::optional<Indices> match_names(const Strings& wanted, const Strings& names) {
  std::unordered_map<std::string_view, std::int64_t> places;
  for (std::int64_t i = 0; i < names.size(); ++i) {
    if (!places.emplace(names[i], i).second) return std::nullopt;
  }
  Indices indices;
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    const auto place = places.extract(wanted[i]);
    if (place.empty()) return std::nullopt;
    indices.push_back(place.mapped());
  }
  return indices;
}

std::optional<Indices> match_columns(const Strings& wanted, const Strings& names) {
  if (wanted.empty()) return std::nullopt;
  if (auto columns = match_names(wanted, names)) return columns;
  return match_names(all_folded(wanted), all_folded(names));
}

std::optional<int> latitude_in(const Matrix& matrix) {
  if (matrix.column_names.size() != 2) return std::nullopt;
  const auto count = [&](int place, const char* part) {
    const std::string name = folded(matrix.column_names[place]);
    int found = 0;
    for (auto at = name.find(part); at != std::string::npos; at = name.find(part, at + 1)) ++found;
    return found;
  };
  const auto fit = [&](int place) {
    return count(1 - place, "lon") + count(1 - place, "lng") > 0 ? count(place, "lat") : 0;
  };
  // Both places fit latlng.lat and latlng.lng.
  const int place = fit(1) > fit(0) ? 1 : 0;
  return fit(place) > 0 ? std::optional(place) : std::nullopt;
}

Strings all_folded(const Strings& names) {
  Strings result;
  for (std::int64_t i = 0; i < names.size(); ++i) result.push_back(folded(names[i]));
  return result;
}

Strings pick_names(const Strings& names, const Indices& indices) {
  Strings picked;
  if (names.empty()) return picked;
  for (const std::int64_t index : indices) picked.push_back(names[index]);
  return picked;
}

void append_elements(Buffer& buffer, const MatrixView& view, const Indices& rows,
                     const Indices& columns) {
  const std::int64_t size = element_bytes(view.type);
  char* next = buffer.extend(rows.size() * columns.size() * size);
  for (const std::int64_t row : rows) {
    for (const std::int64_t column : columns) {
      std::memcpy(next, element_at(view, row, column), size);
      next += size;
    }
  }
}

void transpose(Matrix& matrix) {
  std::swap(matrix.view.rows, matrix.view.columns);
  std::swap(matrix.view.row_stride, matrix.view.column_stride);
  std::swap(matrix.row_names, matrix.column_names);
  matrix.one_dimensional = false;
}

void keep_rows(Matrix& matrix, const Indices& rows) {
  MatrixView& view = matrix.view;
  if (are_consecutive(rows)) {
    view.data = element_at(view, rows.front(), 0);
  } else {
    replace_by_copy(matrix, rows, all_indices(view.columns));
  }
  view.rows = std::ssize(rows);
  matrix.row_names = pick_names(matrix.row_names, rows);
}

void keep_columns(Matrix& matrix, const Indices& columns) {
  MatrixView& view = matrix.view;
  if (matrix.parse) {
    matrix.parse = [parse = std::move(matrix.parse), columns](Range rows) {
      Matrix part = parse(rows);
      keep_columns(part, columns);
      return part;
    };
  } else if (are_consecutive(columns)) {
    view.data = element_at(view, 0, columns.front());
  } else {
    replace_by_copy(matrix, all_indices(held_rows(matrix).rows), columns);
  }
  if (matrix.own) matrix.own->note_columns(columns);
  view.columns = std::ssize(columns);
  matrix.column_names = pick_names(matrix.column_names, columns);
}

}  // namespace pairsum::io
