#include "io/labels.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>

#include "core/element.hpp"
#include "io/limits.hpp"
#include "io/number.hpp"
#include "io/select.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

std::string whole_text(double value) { return fmt::format("{:.0f}", value + 0.0); }

/// Respells 1.0 and 1e0 as 1 if all labels are whole numbers. Otherwise 1.1 and 1.10 may be two
/// subclusters. Integers stay as typed: 007 is not 7, and long ones do not fit a double.
void respell_whole_numbers(std::vector<std::string>& names) {
  std::vector<std::string> respelled;
  for (const std::string& name : names) {
    const auto value = parse_either_number(name);
    const bool whole = value && std::abs(*value) < 0x1p53 && *value == std::floor(*value);
    // 1E3 and 10E2 are wells of a plate; programs write an exponent with a point or a sign.
    const bool is_float = whole && name.find_first_of(".,+") != std::string::npos;
    if (!is_float && !is_integer(name)) return;
    respelled.push_back(is_float ? whole_text(*value) : name);
  }
  names = std::move(respelled);
}

std::string element_text(const MatrixView& column, std::int64_t row, std::uint64_t bits) {
  if (column.byte_swapped) bits = __builtin_bswap64(bits);
  if (column.type == ElementType::u64) return std::to_string(bits);
  if (column.type == ElementType::i64) return std::to_string(static_cast<std::int64_t>(bits));
  const double value = Elements(column)(row, 0);
  if (column.type == ElementType::boolean) return value != 0 ? "True" : "False";
  if (std::isnan(value)) return {};
  if (std::isinf(value) || value != std::floor(value)) {
    refuse(column.name, "row {} (from 0) holds {}, but labels are whole numbers or text", row,
           value);
  }
  return whole_text(value);
}

}  // namespace

std::int32_t LabelCollector::code_of(std::string_view text) {
  if (const auto known = codes_.find(text); known != codes_.end()) return known->second;
  if (text.size() > limits::kText) {
    refuse(labels_.source, "the label {} is longer than the limit of {} KiB", shown(text),
           limits::kText >> 10);
  }
  if (codes_.size() == std::numeric_limits<std::int32_t>::max()) {
    refuse(labels_.source, "has 2^31 or more different labels");
  }
  const auto code = static_cast<std::int32_t>(codes_.size());
  codes_.emplace(text, code);
  return code;
}

bool LabelCollector::add(std::string_view text) {
  const bool present = !is_missing(text);
  add_code(present ? code_of(text) : Labels::kMissing);
  return present;
}

std::string respelled_label(std::string_view text) {
  std::vector<std::string> names{normalised(text)};
  respell_whole_numbers(names);
  return names[0];
}

Labels LabelCollector::finish(const std::optional<OwnRows>& own) && {
  labels_.own = own;
  std::vector<bool> used(codes_.size());
  for (const std::int32_t code : labels_.codes) {
    if (code != Labels::kMissing) used[code] = true;
  }
  std::vector<std::string> names;
  std::vector<std::int32_t> provisional;
  for (const auto& [text, code] : codes_) {
    if (!used[code]) continue;
    names.push_back(normalised(text));
    provisional.push_back(code);
  }
  if (!own) respell_whole_numbers(names);

  // Numbers come first, by value.
  std::multimap<std::tuple<double, std::string, std::string>, std::int32_t> sorted;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const double value = parse_number(names[i]).value_or(HUGE_VAL);
    sorted.emplace(
        std::tuple(std::isnan(value) ? HUGE_VAL : value, natural_key(names[i]), names[i]),
        provisional[i]);
  }
  std::vector<std::int32_t> final_codes(codes_.size());
  for (const auto& [key, code] : sorted) {
    const std::string& name = std::get<2>(key);
    if (labels_.names.empty() || labels_.names.back() != name) labels_.names.push_back(name);
    final_codes[code] = static_cast<std::int32_t>(labels_.names.size() - 1);
  }
  for (std::int32_t& code : labels_.codes) {
    if (code != Labels::kMissing) code = final_codes[code];
  }
  return std::move(labels_);
}

Labels numeric_labels(const Matrix& matrix) {
  const MatrixView column = held_rows(matrix);
  LabelCollector collector(column.name);
  std::unordered_map<std::uint64_t, std::int32_t> by_bits;
  for (std::int64_t row = 0; row < column.rows; ++row) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, element_at(column, row, 0), element_bytes(column.type));
    const auto [entry, is_new] = by_bits.try_emplace(bits, Labels::kMissing);
    if (is_new) {
      const std::string text = element_text(column, row, bits);
      if (!text.empty()) entry->second = collector.code_of(text);
    }
    collector.add_code(entry->second);
  }
  return std::move(collector).finish(matrix.own);
}

std::vector<std::string> names_in(const std::string& text) {
  std::vector<std::string> names;
  for (std::size_t at = 0; at < text.size(); at += names.back().size() + 1)
    names.emplace_back(&text[at]);
  return names;
}

void join_names(Labels& labels, const std::vector<std::string>& by_rank) {
  LabelCollector collector(labels.source);
  for (const std::string& name : labels.names) collector.add_code(collector.code_of(name));
  for (const std::string& names : by_rank) {
    for (const std::string& name : names_in(names)) collector.add_code(collector.code_of(name));
  }
  Labels all = std::move(collector).finish();
  for (std::int32_t& code : labels.codes) code = all.codes[code];
  labels.names = std::move(all.names);
}

void refuse_slips(const Labels& labels) {
  std::unordered_map<std::string, std::string_view> seen;
  const bool signs = std::count(labels.names.begin(), labels.names.end(), "+") > 0;
  for (const std::string& name : labels.names) {
    if (name == "None" || name == "?" || name == "." || (name == "-" && !signs)) {
      refuse(
          labels.source,
          "{} may be a group or stand for a missing label; write NA where a label is missing, or "
          "give --exact-labels if it is a group",
          shown(name));
    }
    const auto [other, is_new] = seen.emplace(folded(name), name);
    if (is_new) continue;
    refuse(labels.source,
           "the labels {} and {} differ only in case, spacing, width or a final full stop; spell "
           "them alike, or give --exact-labels to keep them apart",
           shown(other->second), shown(name));
  }
}

}  // namespace pairsum::io
