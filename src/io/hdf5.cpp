// HDF5 files, and the way AnnData lays out columns and row names in them.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include "core/element.hpp"
#include "io/columns.hpp"
#include "io/foreign.hpp"
#include "io/hdf5_variable.hpp"
#include "io/labels.hpp"
#include "io/select.hpp"
#include "io/text.hpp"
#include "pairsum/error.hpp"

namespace pairsum::io {
namespace {

using Kind = Entry::Kind;

/// The datasets that make up one array.
struct Datasets {
  std::string values;
  std::string categories{};  ///< If set, `values` holds indices into it, or -1.
  std::string mask{};        ///< If set, true where a value is missing.
};

Datasets datasets_of(const Hdf5File& file, const std::string& name) {
  if (file.is_group(name)) {
    const std::string encoding = file.attribute(name, "encoding-type");
    if (encoding == "categorical") return {name + "/codes", name + "/categories"};
    if (encoding.starts_with("nullable-")) return {name + "/values", {}, name + "/mask"};
  }
  // Before AnnData 0.8.
  const std::string old = std::string(name).insert(name.rfind('/') + 1, "__categories/");
  return {name, file.is_dataset(old) ? old : ""};
}

bool is_sparse(const Hdf5File& file, const std::string& name) {
  return file.is_dataset(name + "/indptr") && file.is_dataset(name + "/data");
}

/// The dataset of an AnnData file's row names; empty for other files.
std::string index_of(const Hdf5File& file) {
  const std::string index = file.attribute("obs", "_index");
  return index.empty() ? "" : "obs/" + index;
}

bool has_row_per_observation(std::string_view name) {
  return name == "X" || name == "raw/X" || name.starts_with("obs/") || name.starts_with("obsm/") ||
         name.starts_with("layers/");
}

bool is_frame(const Hdf5File& file, const std::string& name) {
  return file.attribute(name, "encoding-type") == "dataframe";
}

Entry describe_array(const Hdf5File& file, const std::string& name) {
  const Datasets datasets = datasets_of(file, name);
  Entry entry = describe_variable(file, datasets.values);
  entry.name = name;
  if (!datasets.categories.empty()) entry.kind = Kind::text;
  if (is_sparse(file, name)) entry.kind = Kind::sparse;
  return entry;
}

/// A data frame as the matrix of its columns of numbers.
Entry describe_frame(const Hdf5File& file, const std::string& name) {
  Entry frame{.name = name, .kind = Kind::real, .shape = {0, 0}, .narrow = true};
  for (const std::string& title : file.texts_of(name, "column-order")) {
    const Entry column = describe_array(file, fmt::format("{}/{}", name, title));
    if (!column.is_numeric() || column.shape.size() != 1) continue;
    frame.shape = {column.shape[0], frame.shape[1] + 1};
    frame.narrow &= column.narrow;
  }
  return frame;
}

bool is_loom(const Hdf5File& file) {
  return file.is_dataset("matrix") && file.is_group("row_attrs") && file.is_group("col_attrs");
}

/// Loom keeps a column for each cell in these, and a row for each cell under col_attrs.
bool has_column_per_cell(std::string_view name) {
  return name == "matrix" || name.starts_with("layers/");
}

std::vector<Entry> list_entries(const Hdf5File& file, const std::string& index) {
  std::vector<Entry> entries;
  std::vector<Entry> frames;
  const bool loom = is_loom(file);
  std::string inside;  // The group of the last entry: its members are not entries.
  for (const std::string& name : file.links()) {
    if (!inside.empty() && name.starts_with(inside)) continue;
    if (name.find("__categories") != std::string::npos) continue;
    if (name.starts_with("obsm/") && is_frame(file, name)) {
      frames.push_back(describe_frame(file, name));
      continue;
    }
    Entry entry = describe_array(file, name);
    if (file.is_group(name)) {
      if (entry.kind == Kind::other) continue;
      inside = name + "/";
    }
    entry.offered &= index.empty() || (has_row_per_observation(name) && name != index);
    if (loom) entry.offered &= has_column_per_cell(name) || name.starts_with("col_attrs/");
    entries.push_back(std::move(entry));
  }
  // A plain matrix is the likelier choice.
  const bool has_matrix = std::any_of(entries.begin(), entries.end(), [](const Entry& entry) {
    return entry.offered && entry.is_numeric() && entry.shape.size() == 2;
  });
  for (Entry& frame : frames) {
    frame.offered = !has_matrix && frame.shape[1] > 1;
    entries.push_back(std::move(frame));
  }
  return entries;
}

/// Before 0.7, AnnData kept obs and obsm as records, whose fields are no entries.
const Entry& choose_array(const Hdf5File& file, const std::vector<Entry>& entries, Reading& reading,
                          Input& input) try {
  input.part.erase(0, input.part.find_first_not_of('/'));
  return choose_entry(entries, reading, input);
} catch (const InputError& error) {
  if (!file.holds_records("obsm") && !file.holds_records("obs")) throw;
  throw InputError(fmt::format(
      "{}. It is from AnnData before 0.7, whose obs and obsm are records (a compound dataset); "
      "convert it in Python: import anndata; anndata.read_h5ad({}).write_h5ad(\"new.h5ad\")",
      error.what(), printable(python_string(reading.path))));
}

/// Any one-column dataset as labels. In `literal` text, NA is a name like any other.
Labels plain_labels(const Source& source, const std::string& name, bool literal, bool categories) {
  const Hdf5File& file = source.file;
  const Entry entry = file.describe(name);
  if (entry.kind != Kind::text && !(categories && entry.kind == Kind::real)) {
    return numeric_labels(read_variable(source, name));
  }
  LabelCollector collector(name);
  if (entry.kind == Kind::real) {  // Categories such as doses.
    const Matrix values = file.numbers(name);
    for (std::int64_t row = 0; row < values.view.rows; ++row) {
      collector.add(fmt::format("{}", Elements(values.view)(row, 0)));
    }
  } else {
    file.strings(name, [&](std::string_view text) {
      if (literal && !text.empty()) return collector.add_code(collector.code_of(text));
      collector.add(text);
    });
  }
  return std::move(collector).finish();
}

std::vector<bool> read_mask(const Hdf5File& file, const Datasets& datasets, std::int64_t rows) {
  std::vector<bool> missing(rows);
  if (datasets.mask.empty()) return missing;
  const Matrix mask = file.numbers(datasets.mask);
  if (mask.view.rows != rows) refuse(mask.view.name, "has another length than its values");
  for (std::int64_t row = 0; row < rows; ++row) missing[row] = Elements(mask.view)(row, 0) != 0;
  return missing;
}

/// AnnData marks missing values apart from the text, so NA is a label in each of its encodings.
Labels read_labels(const Source& source, const Datasets& datasets, bool anndata) {
  const Hdf5File& file = source.file;
  const bool categorical = !datasets.categories.empty();
  const bool encoded = categorical || !datasets.mask.empty();
  const Labels values =
      plain_labels(categorical ? Source{file, source.input, source.reading} : source,
                   categorical ? datasets_of(file, datasets.categories).values : datasets.values,
                   encoded || anndata, encoded);
  LabelCollector collector(source.input.name);
  std::vector<std::int32_t> codes;
  codes.reserve(values.names.size());
  for (const std::string& name : values.names) codes.push_back(collector.code_of(name));
  const auto add = [&](std::int64_t index) {
    const std::int32_t code = index < 0 ? Labels::kMissing : values.codes[index];
    collector.add_code(code == Labels::kMissing ? code : codes[code]);
  };
  const std::int64_t count = std::ssize(values.codes);
  if (categorical) {
    const Matrix indices = file.numbers(datasets.values, source.own);
    for (std::int64_t row = 0; row < held_rows(indices).rows; ++row) {
      const double index = Elements(indices.view)(row, 0);
      if (!(index >= -1 && index < static_cast<double>(count))) {
        refuse(source.input.name, "row {} (from 0) has category {} of {}; write the file again",
               row, index, count);
      }
      add(static_cast<std::int64_t>(index));
    }
  } else {
    const std::vector<bool> missing = read_mask(file, datasets, count);
    for (std::int64_t row = 0; row < count; ++row) add(missing[row] ? -1 : row);
  }
  return std::move(collector).finish(categorical ? source.own : values.own);
}

Matrix read_matrix(const Source& source, const Datasets& datasets, const std::string& name) {
  if (!datasets.categories.empty()) refuse(name, "holds categories where numbers are needed");
  Matrix matrix = read_variable(source, datasets.values);
  matrix.view.name = name;
  const std::vector<bool> missing = read_mask(source.file, datasets, held_rows(matrix).rows);
  if (const auto row = std::find(missing.begin(), missing.end(), true); row != missing.end()) {
    refuse(name, "row {} (from 0) has no value; fill it in", row - missing.begin());
  }
  return matrix;
}

/// The columns that --features names, or else those of numbers.
Indices frame_columns(const Source& source, const std::string& frame, const Strings& titles) {
  Input& input = source.input;
  if (!source.reading.request.transpose) {
    if (auto chosen = choose_features(input, source.reading.points, titles, titles.size()))
      return *chosen;
  }
  Indices columns;
  Indices left_out;
  for (std::int64_t i = 0; i < titles.size(); ++i) {
    const Entry column = describe_array(source.file, fmt::format("{}/{}", frame, titles[i]));
    (column.is_numeric() && column.shape.size() == 1 ? columns : left_out).push_back(i);
  }
  if (!left_out.empty()) {
    note(source.reading.notes, input.name,
         "left out for not holding numbers: column " + column_list(left_out, titles));
  }
  return columns;
}

Matrix read_frame(const Source& source, const Entry& frame) {
  Strings titles;
  for (const std::string& title : source.file.texts_of(frame.name, "column-order")) {
    titles.push_back(title);
  }
  const Indices columns = frame_columns(source, frame.name, titles);
  const auto rows = static_cast<std::int64_t>(frame.shape[0]);
  Buffer buffer(source.input.name);
  Strings names;
  for (const std::int64_t index : columns) {
    const std::string path = fmt::format("{}/{}", frame.name, titles[index]);
    const std::string name = fmt::format("{}:{}", source.reading.path, path);
    const Matrix column = read_matrix(source, datasets_of(source.file, path), name);
    if (column.view.rows != rows) refuse(name, "has another length than the other columns");
    refuse_rounded_integers(column.view);
    for (std::int64_t row = 0; row < rows; ++row) {
      const double value = Elements(column.view)(row, 0);
      const auto append = [&](auto number) {
        std::memcpy(buffer.extend(sizeof number), &number, sizeof number);
      };
      frame.narrow ? append(static_cast<float>(value)) : append(value);
    }
    names.push_back(normalised(titles[index]));
  }
  Matrix matrix =
      dense_matrix(std::move(buffer).finish(), frame.narrow ? ElementType::f32 : ElementType::f64,
                   {columns.size(), frame.shape[0]}, source.input.name);
  transpose(matrix);
  matrix.column_names = std::move(names);
  return matrix;
}

Strings read_row_names(const Hdf5File& file, const std::string& index) {
  Strings names;
  const std::string values = datasets_of(file, index).values;
  if (file.describe(values).kind != Kind::text) return names;
  file.strings(values, [&](std::string_view name) { names.push_back(normalised(name)); });
  return names;
}

void name_loom_cells(const Hdf5File& file, const Entry& entry, Matrix& matrix) {
  const bool columns = has_column_per_cell(entry.name);
  if (!columns && !entry.name.starts_with("col_attrs/")) return;
  Strings names = read_row_names(file, "col_attrs/CellID");
  if (static_cast<std::uint64_t>(names.size()) != (columns ? entry.shape.back() : entry.shape[0]))
    return;
  (columns ? matrix.column_names : matrix.row_names) = std::move(names);
}

}  // namespace

void read_hdf5(Reading& reading) {
  static std::mutex turn;  // Ranks may be threads, and the library serves only one at a time.
  const std::lock_guard lock(turn);
  const Hdf5File file(reading.path, reading.bytes);
  const std::string index = index_of(file);
  const std::vector<Entry> entries = list_entries(file, index);
  std::optional<Strings> row_names;
  for (Input* input : reading.inputs) {
    const Entry& entry = choose_array(file, entries, reading, *input);
    Source source{file, *input, reading};
    const Datasets datasets = datasets_of(file, entry.name);
    file.require_local(datasets.values);
    if (entry.kind == Kind::other) {
      refuse(input->name, "holds neither plain numbers nor text; save it as a plain array");
    }
    check_shape(*input, entry.shape);
    const bool cells_as_columns = is_loom(file) && has_column_per_cell(entry.name);
    if (cells_as_columns && input->role == Role::points && !reading.request.transpose) {
      refuse(input->name, "is a loom file, which has a column for each cell; give --transpose");
    }
    if (datasets.mask.empty() && !is_frame(file, entry.name)) {
      source.own = reading.own_rows(
          *input, entry.shape[0], entry.shape.size() == 2 ? entry.shape[1] : 1,
          entry.narrow ? ElementType::f32 : ElementType::f64, !index.empty() || is_loom(file));
    }
    if (is_frame(file, entry.name)) {
      if (input->role == Role::labels) {
        refuse(input->name, "is a data frame; name its column, as in {}/NAME", input->name);
      }
      input->matrix = read_frame(source, entry);
    } else if (input->role == Role::labels) {
      input->labels = read_labels(source, datasets, !index.empty());
    } else {
      input->matrix = read_matrix(source, datasets, input->name);
    }
    if (is_loom(file) && reading.wants_row_names()) name_loom_cells(file, entry, input->matrix);
    if (!reading.wants_row_names() || index.empty() || !has_row_per_observation(entry.name))
      continue;
    if (!row_names) row_names = read_row_names(file, index);
    if (static_cast<std::uint64_t>(row_names->size()) == entry.shape[0]) {
      input->matrix.row_names = *row_names;
    }
  }
}

}  // namespace pairsum::io
