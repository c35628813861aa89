// Which columns of a table are features, labels, alpha and the names of rows. The rules are the
// same for text, Parquet and Arrow.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/format.hpp"
#include "io/select.hpp"
#include "io/text.hpp"

namespace pairsum::io {

/// What a table's first rows show of a column.
struct Column {
  enum class Kind : char { other, text, boolean, number, list };

  Kind kind = Kind::other;
  bool integers = false;   ///< It has nothing else.
  bool fractions = false;  ///< It has a number that is not whole.
  bool distinct = false;
  bool counts = false;  ///< 0, 1, 2 and so on, or the same from 1.
  bool index = false;   ///< Its writer marked it as an index.
};

struct Schema {
  Strings names{};  ///< Empty without a header.
  std::vector<Column> columns{};
  std::int64_t sampled = 0;  ///< The rows that were looked at.
  std::string remark{};      ///< Ends the note on the chosen columns.
  std::string advice{};      ///< Ends the error for a table without numbers.
};

struct ColumnPlan {
  std::vector<Indices> inputs;  ///< For each of the reading's inputs.
  /// Each is the columns that together may tell rows apart, where another file has the same rows.
  std::vector<Indices> keys;
  bool has_row_names = false;  ///< They are the first key.
  /// The refusal if the row names repeat, where only their being distinct made them no numbers.
  std::string if_repeated{};
  Indices left_out;  ///< Those that are no features only because they lack numbers.
};

ColumnPlan plan_columns(const Schema& schema, const Reading& reading);

void note_left_out(const Schema& schema, const ColumnPlan& plan, const Reading& reading);

/// Applies and clears the input's --features. Its numbers count the columns of the points' file, so
/// other points take the same features by name, and by number only where that means the same.
/// Nothing if the choice is left to the reader. A table marks its `index` columns.
std::optional<Indices> choose_features(Input& input, const Input& points, const Strings& names,
                                       std::int64_t count, const std::vector<bool>& index = {});

/// Collects the plan's keys, and gives them to the inputs that need them.
class RowKeys {
 public:
  RowKeys(const Schema& schema, const ColumnPlan& plan, const Reading& reading);

  /// `text_in(column)` is the row's cell as a string.
  template <class Cells>
  void add_row(Cells text_in) {
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      std::string name = text_in(plan_.keys[i][0]);
      for (std::size_t level = 1; level < plan_.keys[i].size(); ++level) {
        name += ' ' + text_in(plan_.keys[i][level]);
      }
      keys_[i].names.push_back(normalised(name));
    }
  }

  /// Once the inputs have their matrices.
  void deliver();

 private:
  const ColumnPlan& plan_;
  const Reading& reading_;
  std::vector<RowKey> keys_;
};

}  // namespace pairsum::io
