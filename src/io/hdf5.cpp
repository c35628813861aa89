// HDF5 files, and the way AnnData lays out columns and row names in them.
#include <algorithm>
#include <optional>

#include "core/element.hpp"
#include "io/hdf5_file.hpp"
#include "io/labels.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

using Kind = Entry::Kind;

/// The datasets that make up one array.
struct Layout {
  std::string values;
  std::string categories{};  ///< If set, `values` holds indices into it, or -1.
  std::string mask{};        ///< If set, true where a value is missing.
};

Layout layout_of(const Hdf5File& file, const std::string& name) {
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

std::vector<Entry> list_entries(const Hdf5File& file, const std::string& index) {
  std::vector<Entry> entries;
  std::string inside;  // The group of the last entry: its members are not entries.
  for (const std::string& name : file.links()) {
    if (!inside.empty() && name.starts_with(inside)) continue;
    if (name.find("__categories") != std::string::npos) continue;
    const Layout layout = layout_of(file, name);
    Entry entry = file.describe(layout.values);
    entry.name = name;
    if (!layout.categories.empty()) entry.kind = Kind::text;
    if (file.is_group(name)) {
      if (is_sparse(file, name)) entry.kind = Kind::sparse;
      if (entry.kind == Kind::other) continue;
      inside = name + "/";
    }
    entry.offered = index.empty() || (has_row_per_observation(name) && name != index);
    entries.push_back(std::move(entry));
  }
  return entries;
}

/// Any one-column dataset as labels. In `literal` text, NA is a name like any other.
Labels plain_labels(const Hdf5File& file, const std::string& name, bool literal) {
  const Entry entry = file.describe(name);
  if (entry.kind != Kind::text && !(literal && entry.kind == Kind::real)) {
    return numeric_labels(file.numbers(name).view);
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

std::vector<bool> read_mask(const Hdf5File& file, const Layout& layout, std::int64_t rows) {
  std::vector<bool> missing(rows);
  if (layout.mask.empty()) return missing;
  const Matrix mask = file.numbers(layout.mask);
  if (mask.view.rows != rows) refuse(mask.view.name, "has another length than its values");
  for (std::int64_t row = 0; row < rows; ++row) missing[row] = Elements(mask.view)(row, 0) != 0;
  return missing;
}

Labels read_labels(const Hdf5File& file, const Layout& layout, const std::string& source) {
  const bool categorical = !layout.categories.empty();
  const Labels values =
      plain_labels(file, categorical ? layout_of(file, layout.categories).values : layout.values,
                   categorical || !layout.mask.empty());
  LabelCollector collector(source);
  std::vector<std::int32_t> codes;
  codes.reserve(values.names.size());
  for (const std::string& name : values.names) codes.push_back(collector.code_of(name));
  const auto add = [&](std::int64_t index) {
    const std::int32_t code = index < 0 ? Labels::kMissing : values.codes[index];
    collector.add_code(code == Labels::kMissing ? code : codes[code]);
  };
  const std::int64_t count = std::ssize(values.codes);
  if (categorical) {
    const Matrix indices = file.numbers(layout.values);
    for (std::int64_t row = 0; row < indices.view.rows; ++row) {
      const double index = Elements(indices.view)(row, 0);
      if (!(index >= -1 && index < static_cast<double>(count))) {
        refuse(source, "row {} (from 0) has category {} of {}; write the file again", row, index,
               count);
      }
      add(static_cast<std::int64_t>(index));
    }
  } else {
    const std::vector<bool> missing = read_mask(file, layout, count);
    for (std::int64_t row = 0; row < count; ++row) add(missing[row] ? -1 : row);
  }
  return std::move(collector).finish();
}

Matrix read_matrix(const Hdf5File& file, const Layout& layout, const std::string& source) {
  if (!layout.categories.empty()) refuse(source, "holds categories where numbers are needed");
  Matrix matrix = file.numbers(layout.values);
  matrix.view.name = source;
  const std::vector<bool> missing = read_mask(file, layout, matrix.view.rows);
  if (const auto row = std::find(missing.begin(), missing.end(), true); row != missing.end()) {
    refuse(source, "row {} (from 0) has no value; fill it in", row - missing.begin());
  }
  return matrix;
}

Strings read_row_names(const Hdf5File& file, const std::string& index) {
  Strings names;
  const std::string values = layout_of(file, index).values;
  if (file.describe(values).kind != Kind::text) return names;
  file.strings(values, [&](std::string_view name) { names.push_back(normalised(name)); });
  return names;
}

}  // namespace

void read_hdf5(Reading& reading) {
  if (!reading.bytes.mapped) {
    refuse(reading.path, "HDF5 cannot be read from a pipe; save it as a file first");
  }
  const Hdf5File file(reading.path);
  const std::string index = index_of(file);
  const std::vector<Entry> entries = list_entries(file, index);
  std::optional<Strings> row_names;
  for (Input* input : reading.inputs) {
    input->part.erase(0, input->part.find_first_not_of('/'));
    const Entry& entry = choose_entry(entries, reading, *input);
    const Layout layout = layout_of(file, entry.name);
    file.require_local(layout.values);
    if (entry.kind == Kind::other) {
      refuse(input->name, "holds neither plain numbers nor text; save it as a plain array");
    }
    check_shape(*input, entry.shape);
    if (input->role == Role::labels) {
      input->labels = read_labels(file, layout, input->name);
    } else {
      input->matrix = read_matrix(file, layout, input->name);
    }
    if (index.empty() || !has_row_per_observation(entry.name)) continue;
    if (!row_names) row_names = read_row_names(file, index);
    if (static_cast<std::uint64_t>(row_names->size()) == entry.shape[0]) {
      input->matrix.row_names = *row_names;
    }
  }
}

}  // namespace pairsum::io
