// Parquet and Arrow IPC, as one file or as shards. This side chooses the columns and applies the
// limits, and worker.py decodes.
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "core/element.hpp"
#include "io/arrow/worker.hpp"
#include "io/columns.hpp"
#include "io/labels.hpp"
#include "io/npy.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

using Json = nlohmann::json;

Schema schema_of(const Json& description) {
  using enum Column::Kind;
  const std::map<std::string, Column::Kind> kinds{
      {"number", number}, {"text", text}, {"boolean", boolean}, {"list", list}, {"other", other}};
  Schema schema{.sampled = description["sampled"]};
  for (const Json& column : description["columns"]) {
    schema.names.push_back(normalised(column["name"].get<std::string>()));
    schema.columns.push_back({.kind = kinds.at(column["kind"]),
                              .integers = column["integers"],
                              .fractions = column["kind"] == "number" && !column["integers"],
                              .distinct = column.value("distinct", false),
                              .counts = column.value("counts", false),
                              .index = column["index"]});
  }
  return schema;
}

std::uint64_t stored_bytes(const Reading& reading) {
  std::uint64_t bytes = reading.shards.empty() ? reading.bytes.data.size() : 0;
  for (const std::string& path : reading.shards) bytes += std::filesystem::file_size(path);
  return bytes;
}

class ArrowReader {
 public:
  explicit ArrowReader(Reading& reading)
      : reading_(reading),
        worker_(reading),
        description_(worker_.receive()),
        rows_(description_["rows"]),
        schema_(schema_of(description_)),
        plan_(plan_columns(schema_, reading)) {}

  void run() {
    if (!reading_.wants_row_names()) plan_ = {.inputs = plan_.inputs, .keys = {}, .left_out = {}};
    for (std::size_t i = 0; i < reading_.inputs.size(); ++i) {
      Input& input = *reading_.inputs[i];
      const bool is_apart = input.role != Role::points && !reading_.holds_points();
      input.numbered = is_apart && description_["numbered"];
      if (input.role != Role::labels) {
        order_matrix(input, plan_.inputs[i]);
        continue;
      }
      input.labels.own = own_rows(input, 1, ElementType::i64, plan_.inputs[i]);
      order_text(plan_.inputs[i][0], input.labels.own);
    }
    for (const Indices& key : plan_.keys) {
      for (const std::int64_t column : key) order_text(column);
    }
    const std::uint64_t stored = stored_bytes(reading_);
    check_expansion(reading_.path, stored, bytes_);
    check_memory(reading_.path, bytes_);
    worker_.send({{"matrices", matrices_},
                  {"texts", texts_},
                  {"bytes", bytes_},
                  {"room_for_text", most_expanded(stored)}});
    std::ignore = worker_.receive();
    deliver_all(worker_.memory());
  }

 private:
  /// A column, its first row and the number of rows.
  using Text = std::array<std::int64_t, 3>;

  std::optional<OwnRows> own_rows(const Input& input, std::uint64_t width, ElementType type,
                                  const Indices& columns) const {
    auto own = reading_.own_rows(input, rows_, width, type, !plan_.keys.empty());
    if (own) own->note_columns(columns);
    return own;
  }

  Text text_of(std::int64_t column, const std::optional<OwnRows>& own = std::nullopt) const {
    return {column, own ? own->first : 0, own ? own->count : static_cast<std::int64_t>(rows_)};
  }

  void order_text(std::int64_t column, const std::optional<OwnRows>& own = std::nullopt) {
    const Column::Kind kind = schema_.columns[column].kind;
    if (kind == Column::Kind::list || kind == Column::Kind::other) {
      refuse(reading_.path, "column {} holds neither text nor single numbers; name another",
             shown(schema_.names[column]));
    }
    texts_.insert(text_of(column, own));
  }

  /// Columns of one type keep it, and those of several become float64.
  void order_matrix(Input& input, const Indices& columns) {
    std::string type;
    std::uint64_t width = 0;
    bool lists = false;
    for (const std::int64_t column : columns) {
      const std::string own = description_["columns"][column]["type"];
      if (own.empty()) {
        refuse(reading_.path, "column {} holds neither numbers nor lists of them; name another",
               shown(schema_.names[column]));
      }
      type = type.empty() || type == own ? own : "f8";
      width += description_["columns"][column]["width"].get<std::uint64_t>();
      lists |= schema_.columns[column].kind == Column::Kind::list;
    }
    const ElementType element = *npy_element_type(type);
    reading_.admit(input, {rows_, width}, is_narrow(element));
    const auto own = own_rows(input, width, element, columns);
    const std::uint64_t rows = own ? own->count : rows_;
    const std::uint64_t size = saturating_product(rows, width * element_bytes(element));
    check_memory(reading_.path, size);
    const Shape shape = lists || columns.size() > 1 ? Shape{rows_, width} : Shape{rows_};
    input.matrix = dense_matrix({}, element, shape, input.name);  // Its data follows.
    input.matrix.own = own;
    if (!lists) input.matrix.column_names = pick_names(schema_.names, columns);
    matrices_.push_back({{"columns", columns},
                         {"type", type},
                         {"width", width},
                         {"offset", bytes_},
                         {"first", own ? own->first : 0},
                         {"rows", rows}});
    bytes_ += size / kAlignment * kAlignment + kAlignment;
  }

  void deliver_all(const Bytes& memory) {
    std::map<Text, Strings> texts;
    std::string_view rest = memory.data.substr(bytes_);
    for (const Text& text : texts_) {
      Strings& cells = texts[text];
      for (std::int64_t row = 0; row < text[2]; ++row) {
        const std::size_t end = rest.find('\0');
        cells.push_back(rest.substr(0, end));
        rest.remove_prefix(end + 1);
      }
    }
    auto order = matrices_.begin();
    for (std::size_t i = 0; i < reading_.inputs.size(); ++i) {
      Input& input = *reading_.inputs[i];
      if (input.role == Role::labels) {
        input.labels = labels_of(texts[text_of(plan_.inputs[i][0], input.labels.own)], input);
      } else {
        input.matrix.view.data = &memory.data[(*order++)["offset"].get<std::size_t>()];
        input.matrix.owner = memory.owner;
      }
    }
    RowKeys keys(schema_, plan_, reading_);
    for (std::uint64_t row = 0; row < rows_ && !plan_.keys.empty(); ++row) {
      keys.add_row([&](std::int64_t column) { return std::string(texts[text_of(column)][row]); });
    }
    keys.deliver();
    note_left_out(schema_, plan_, reading_);
  }

  /// Nulls are apart from the text, so NA is a label.
  static Labels labels_of(const Strings& cells, const Input& input) {
    LabelCollector collector(input.name);
    for (std::int64_t row = 0; row < cells.size(); ++row) {
      collector.add_code(cells[row].empty() ? Labels::kMissing : collector.code_of(cells[row]));
    }
    return std::move(collector).finish(input.labels.own);
  }

  static constexpr std::uint64_t kAlignment = 64;

  Reading& reading_;
  ArrowWorker worker_;
  const Json description_;
  std::uint64_t rows_;
  Schema schema_;
  ColumnPlan plan_;
  Json matrices_ = Json::array();
  std::set<Text> texts_;
  std::uint64_t bytes_ = kAlignment;  ///< Of the matrices. An empty file could not be mapped.
};

}  // namespace

bool is_arrow(std::string_view data) {
  using namespace std::string_view_literals;
  const bool parquet =
      data.starts_with("PAR1") && (data.ends_with("PAR1") || data.starts_with("PAR1\x15"));
  return parquet || data.starts_with("ARROW1\0"sv) || data.starts_with("\xff\xff\xff\xff");
}

void read_arrow(Reading& reading) { ArrowReader(reading).run(); }

}  // namespace pairsum::io
