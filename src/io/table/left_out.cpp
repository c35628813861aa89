#include "io/table/left_out.hpp"

#include <algorithm>

#include "io/number.hpp"

namespace pairsum::io {
namespace {

/// The columns as a list for --features, by names where numbers could be taken for names.
std::string as_features(Indices columns, const Strings& names) {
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
  return by_name ? shown(list) : list;
}

}  // namespace

void LineList::add(const Record& record) {
  constexpr std::size_t kMostNamed = 8;
  if (count_++ == 0) first_ = shown(record.raw);
  if (lines_.size() < kMostNamed) lines_.push_back(std::to_string(record.line));
}

void LineList::tell(const Reading& reading, std::string_view what) const {
  if (count_ == 0) return;
  const std::size_t more = count_ - lines_.size();
  note(reading.notes, reading.path,
       fmt::format("line{} {}{} ({}{}) {}", count_ > 1 ? "s" : "", listed(lines_),
                   more > 0 ? fmt::format(" and {} more", more) : "", first_,
                   count_ > 1 ? ", ..." : "", what));
}

void LeftOutColumns::add(const Record& row) {
  ++rows_;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    Census& census = columns_[i];
    const std::string_view text = row.cells[layout_.left_out[i]].raw;
    if (is_number(text)) {
      ++census.numbers;
      continue;
    }
    census.words += is_missing(text) ? 0 : 1;
    census.booleans += parse_boolean(text) ? 1 : 0;
    if (census.first_other.line == 0) census.first_other = {row.line, layout_.left_out[i], text};
  }
}

std::optional<LeftOutColumns::BadCell> LeftOutColumns::bad_cell() const {
  for (const Census& census : columns_) {
    if (census.numbers >= std::max<std::int64_t>(1, census.words)) return census.first_other;
  }
  return std::nullopt;
}

void LeftOutColumns::tell(const Reading& reading) const {
  const auto say = [&](const std::string& what) { note(reading.notes, reading.path, what); };
  Indices texts;
  Indices booleans;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const Census& census = columns_[i];
    const std::int64_t column = layout_.left_out[i];
    if (census.numbers > 0) {
      say(fmt::format("left out as mostly text: column {}, with {} in {} rows",
                      column_list({column}, layout_.names), counted(census.numbers, "number"),
                      rows_));
    } else {
      (census.words > 0 && census.booleans == census.words ? booleans : texts).push_back(column);
    }
  }
  if (!texts.empty()) {
    say("left out for holding no numbers: column " + column_list(texts, layout_.names));
  }
  if (booleans.empty()) return;
  Indices all = layout_.columns.front();
  all.insert(all.end(), booleans.begin(), booleans.end());
  const bool features = reading.inputs.front()->role == Role::points && !reading.request.transpose;
  say(fmt::format(
      "left out for holding True and False: column {}; to use them as 1 and 0, give {}{}",
      column_list(booleans, layout_.names), features ? "--features " : reading.path + ":",
      as_features(all, layout_.names)));
}

}  // namespace pairsum::io
