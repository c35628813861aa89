// One array whose rows are spread over several .npy files.
#include <algorithm>
#include <numeric>
#include <utility>

#include "core/element.hpp"
#include "io/labels.hpp"
#include "io/npy.hpp"
#include "io/select.hpp"

namespace pairsum::io {
namespace {

NpyHeader header_of(const std::string& path) {
  return parse_npy_header(load_file(path).data, path);
}

Input read_part(const std::string& path, Role role) {
  Input part{role, path};
  read_npy_array(load_file(path), part);
  return part;
}

Labels joined_labels(const std::vector<std::string>& paths, const std::string& name) {
  LabelCollector collector(name);
  const auto has_booleans = [](const std::string& path) {
    return header_of(path).type.ends_with("b1");
  };
  const bool booleans = has_booleans(paths.front());
  for (const std::string& path : paths) {
    if (has_booleans(path) != booleans) {
      refuse(path, "only one of it and {} holds True and False; save the labels with one type",
             paths.front());
    }
    const Labels part = read_part(path, Role::labels).labels;
    for (const std::int32_t code : part.codes) {
      collector.add_code(code == Labels::kMissing ? code : collector.code_of(part.names[code]));
    }
  }
  return std::move(collector).finish();
}

/// Whether all shards are columns of one type of number.
bool are_alike_numbers(const std::vector<std::string>& paths) {
  const std::string type = header_of(paths.front()).type;
  return !type.empty() && npy_element_type(std::string_view(type).substr(1)) &&
         std::ranges::all_of(paths, [&](const std::string& path) {
           const NpyHeader header = header_of(path);
           return header.type == type && header.shape.size() == 1;
         });
}

Matrix joined_matrix(const std::vector<std::string>& paths, const Input& input, Reading& reading) {
  const Role role = input.role == Role::labels ? Role::alpha : input.role;
  const Matrix first = read_part(paths.front(), role).matrix;
  const MatrixView& model = first.view;
  const auto part_at = [&](const std::string& path) {
    Matrix part = read_part(path, role).matrix;
    if (part.view.columns != model.columns || part.view.type != model.type ||
        part.view.byte_swapped != model.byte_swapped) {
      refuse(path,
             "has {} or a type of element unlike those of {}, so the two are no parts of one "
             "array; give a pattern that matches only the parts",
             counted(part.view.columns, "column"), model.name);
    }
    return part;
  };
  Shape shape{0};
  if (!first.one_dimensional) shape.push_back(model.columns);
  for (const std::string& path : paths) shape[0] += part_at(path).view.rows;
  reading.admit(input, shape, is_narrow(model.type));

  const std::optional<OwnRows> own = reading.own_rows(input, shape[0], model.columns, model.type);
  Buffer buffer(input.name);
  std::int64_t rows = 0;
  for (const std::string& path : paths) {
    const Matrix part = part_at(path);
    const auto row_in_part = [&](std::int64_t row) {
      return std::clamp<std::int64_t>(row - rows, 0, part.view.rows);
    };
    const std::int64_t begin = own ? row_in_part(own->first) : 0;
    Indices taken((own ? row_in_part(own->first + own->count) : part.view.rows) - begin);
    std::iota(taken.begin(), taken.end(), begin);
    if (!taken.empty()) append_elements(buffer, part.view, taken, all_indices(model.columns));
    rows += part.view.rows;
  }
  if (std::cmp_not_equal(rows, shape[0])) {
    refuse(input.name, "changed while it was being read; run again once it is written");
  }
  Matrix whole = dense_matrix(std::move(buffer).finish(), model.type, shape, input.name);
  whole.view.byte_swapped = model.byte_swapped;
  whole.own = own;
  return whole;
}

}  // namespace

void read_npy_shards(Reading& reading) {
  // A rank without rows saves an empty shard. If all are, the first is refused.
  const std::string first = reading.shards.front();
  std::erase_if(reading.shards, [](const std::string& path) {
    const Shape shape = header_of(path).shape;
    return !shape.empty() && shape.front() == 0;
  });
  if (reading.shards.empty()) reading.shards = {first};
  for (Input* input : reading.inputs) {
    refuse_part(reading, *input);
    if (input->role == Role::labels &&
        !(reading.points.matrix.own && are_alike_numbers(reading.shards))) {
      input->labels = joined_labels(reading.shards, input->name);
    } else {
      deliver(*input, joined_matrix(reading.shards, *input, reading));
    }
  }
}

}  // namespace pairsum::io
