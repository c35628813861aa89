// Parquet and Arrow IPC, as one file or as shards. This side chooses the columns and applies the
// limits, and worker.py decodes.
#include <algorithm>
#include <filesystem>
#include <map>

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
    if (reading_.request.only_points) {
      plan_ = {.inputs = plan_.inputs, .keys = {}, .left_out = {}};
      reading_.inputs.resize(1);
    }
    for (std::size_t i = 0; i < reading_.inputs.size(); ++i) {
      const Input& input = *reading_.inputs[i];
      (input.role == Role::labels ? order_text(plan_.inputs[i][0])
                                  : order_matrix(input, plan_.inputs[i]));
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
  void order_text(std::int64_t column) {
    const Column::Kind kind = schema_.columns[column].kind;
    if (kind == Column::Kind::list || kind == Column::Kind::other) {
      refuse(reading_.path, "column {} holds neither text nor single numbers; name another",
             shown(schema_.names[column]));
    }
    if (std::count(texts_.begin(), texts_.end(), column) == 0) texts_.push_back(column);
  }

  /// Columns of one type keep it, and those of several become float64.
  void order_matrix(const Input& input, const Indices& columns) {
    std::string type;
    std::uint64_t width = 0;
    for (const std::int64_t column : columns) {
      const std::string own = description_["columns"][column]["type"];
      if (own.empty()) {
        refuse(reading_.path, "column {} holds neither numbers nor lists of them; name another",
               shown(schema_.names[column]));
      }
      type = type.empty() || type == own ? own : "f8";
      width += description_["columns"][column]["width"].get<std::uint64_t>();
    }
    const ElementType element = *npy_element_type(type);
    reading_.admit(input, {rows_, width}, is_narrow(element));
    const auto own = reading_.own_rows(input, rows_, width, element, Json(columns).dump());
    if (own) own_ = own;
    const std::uint64_t rows = own ? own->count : rows_;
    const std::uint64_t size = saturating_product(rows, width * element_bytes(element));
    check_memory(reading_.path, size);
    matrices_.push_back({{"columns", columns},
                         {"type", type},
                         {"width", width},
                         {"offset", bytes_},
                         {"first", own ? own->first : 0},
                         {"rows", rows}});
    bytes_ += size / kAlignment * kAlignment + kAlignment;
  }

  Matrix matrix_of(const Json& order, Bytes memory, const std::string& name) const {
    const Indices columns = order["columns"];
    const bool lists = std::any_of(columns.begin(), columns.end(), [this](std::int64_t column) {
      return schema_.columns[column].kind == Column::Kind::list;
    });
    Shape shape{rows_};
    if (lists || columns.size() > 1) shape.push_back(order["width"]);
    memory.data.remove_prefix(order["offset"]);
    Matrix matrix =
        dense_matrix(memory, *npy_element_type(order["type"].get<std::string>()), shape, name);
    if (!lists) matrix.column_names = pick_names(schema_.names, columns);
    return matrix;
  }

  void deliver_all(const Bytes& memory) {
    std::map<std::int64_t, Strings> texts;
    std::string_view rest = memory.data.substr(bytes_);
    for (const std::int64_t column : texts_) {
      Strings& cells = texts[column];
      for (std::uint64_t row = 0; row < rows_; ++row) {
        const std::size_t end = rest.find('\0');
        cells.push_back(rest.substr(0, end));
        rest.remove_prefix(end + 1);
      }
    }
    auto order = matrices_.begin();
    for (std::size_t i = 0; i < reading_.inputs.size(); ++i) {
      Input& input = *reading_.inputs[i];
      if (input.role == Role::labels) {
        input.labels = labels_of(texts[plan_.inputs[i][0]], input.name);
      } else {
        input.matrix = matrix_of(*order++, memory, input.name);
        if (&input == &reading_.points) input.matrix.own = own_;
      }
    }
    RowKeys keys(schema_, plan_, reading_);
    for (std::uint64_t row = 0; row < rows_ && !plan_.keys.empty(); ++row) {
      keys.add_row([&](std::int64_t column) { return std::string(texts[column][row]); });
    }
    keys.deliver();
    note_left_out(schema_, plan_, reading_);
  }

  /// Nulls are apart from the text, so NA is a label.
  static Labels labels_of(const Strings& cells, const std::string& name) {
    LabelCollector collector(name);
    for (std::int64_t row = 0; row < cells.size(); ++row) {
      collector.add_code(cells[row].empty() ? Labels::kMissing : collector.code_of(cells[row]));
    }
    return std::move(collector).finish();
  }

  static constexpr std::uint64_t kAlignment = 64;

  Reading& reading_;
  ArrowWorker worker_;
  const Json description_;
  std::uint64_t rows_;
  Schema schema_;
  ColumnPlan plan_;
  Json matrices_ = Json::array();
  std::optional<OwnRows> own_;  ///< Of the points.
  Indices texts_;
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
