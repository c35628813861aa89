// From the labels in a file to dense codes in natural order.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "io/data.hpp"
#include "io/message.hpp"

namespace pairsum::io {

class LabelCollector {
 public:
  explicit LabelCollector(std::string source) { labels_.source = std::move(source); }

  /// A provisional code for a label that is known to be present, whatever it spells.
  std::int32_t code_of(std::string_view text);
  void add_code(std::int32_t code) { labels_.codes.push_back(code); }

  /// Appends a row, and returns false if its text stands for a missing label.
  bool add(std::string_view text);

  /// Merges spellings of one label (1 and 1.0; composed and decomposed accents), drops labels that
  /// no row has, and sorts the rest. With only a rank's `own` rows, numbers keep their spelling.
  Labels finish(const std::optional<OwnRows>& own = std::nullopt) &&;

 private:
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const {
      return std::hash<std::string_view>{}(text);
    }
  };
  std::unordered_map<std::string, std::int32_t, Hash, std::equal_to<>> codes_;
  Labels labels_;
};

/// The name that `text` gets as a label: 1.0 becomes 1, and accents are composed.
std::string respelled_label(std::string_view text);

/// Labels from a column of integers, booleans or whole floats, where NaN is missing.
Labels numeric_labels(const Matrix& matrix);

/// Of a text that has a NUL after each.
std::vector<std::string> names_in(const std::string& text);

/// Gives a rank's own labels the names and codes that all rows together would have. It takes
/// such a text from each rank.
void join_names(Labels& labels, const std::vector<std::string>& by_rank);

/// Refuses typed labels that look like slips: two that differ only in case, or one such as ?.
void refuse_slips(const Labels& labels);

}  // namespace pairsum::io
