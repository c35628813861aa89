#include "io/array.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/element.hpp"
#include "io/labels.hpp"
#include "io/select.hpp"

namespace pairsum::io {
namespace {

using Kind = Entry::Kind;

std::string shape_text(const Shape& shape) { return fmt::format("{}", fmt::join(shape, " x ")); }

const char* role_name(Role role, const Request& request) {
  return role == Role::points ? "points" : role == Role::alpha ? request.alpha_name : "labels";
}

/// 0 if the entry cannot serve, and otherwise higher for the more likely meaning.
int fitness(const Entry& entry, const Reading& reading, const Input& input) {
  const Shape& shape = entry.shape;
  if (!entry.offered || shape.empty() || shape.size() > 2) return 0;
  const bool numeric = entry.is_numeric();
  if (input.role == Role::points) return numeric ? static_cast<int>(shape.size()) : 0;
  const Input& first = *reading.inputs.front();
  if (first.role == Role::points && first.part == entry.name) return 0;
  const int same_length = shape[0] == static_cast<std::uint64_t>(reading.point_count()) ? 2 : 0;
  if (input.role == Role::alpha) return numeric ? 1 + same_length : 0;
  if (shape.size() == 2 && shape[1] != 1) return 0;
  if (entry.kind == Kind::integer || entry.kind == Kind::text) return 2 + same_length;
  return numeric ? 1 + same_length : 0;
}

std::vector<const Entry*> candidates(const std::vector<Entry>& entries, const Reading& reading,
                                     const Input& input) {
  std::vector<const Entry*> best;
  int best_fitness = 1;
  for (const Entry& entry : entries) {
    const int fit = fitness(entry, reading, input);
    if (fit > best_fitness) best.clear();
    if (fit >= best_fitness) best.push_back(&entry);
    best_fitness = std::max(best_fitness, fit);
  }
  return best;
}

std::string described(const std::vector<const Entry*>& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const Entry* entry : entries) {
    names.push_back(entry->shape.empty()
                        ? entry->name
                        : fmt::format("{} ({})", entry->name, shape_text(entry->shape)));
  }
  return entries.empty() ? "nothing" : listed(names, 40);
}

}  // namespace

void check_shape(const Input& input, const Shape& shape) {
  if (shape.empty()) refuse(input.name, "holds a single value; save an array with a row per point");
  if (shape.size() > 2) {
    refuse(input.name,
           "has {} dimensions ({}); give each point one row, as reshape(len(a), -1) does",
           shape.size(), shape_text(shape));
  }
  if (shape.front() == 0 || shape.back() == 0) {
    refuse(input.name, "holds no values (its shape is {}); check the step that wrote it",
           shape_text(shape));
  }
  if (input.role == Role::labels && shape.size() == 2 && shape[1] != 1) {
    refuse(input.name, "is {}, but labels are one column, with a value for each point",
           shape_text(shape));
  }
}

Matrix dense_matrix(const Bytes& bytes, ElementType type, const Shape& shape,
                    const std::string& name) {
  const auto rows = static_cast<std::int64_t>(shape[0]);
  const auto columns = static_cast<std::int64_t>(shape.size() == 2 ? shape[1] : 1);
  const std::int64_t size = element_bytes(type);
  return {{bytes.data.data(), type, rows, columns, columns * size, size, Memory::host, false, name},
          bytes.owner,
          shape.size() == 1,
          bytes.mapped};
}

void deliver(Input& input, Matrix matrix, const Reading* reading) {
  if (input.role == Role::labels) {
    if (reading != nullptr)
      keep_own_rows(matrix, reading->own_rows(input, matrix.view.rows, 1, matrix.view.type));
    input.labels = numeric_labels(matrix);
  } else {
    input.matrix = std::move(matrix);
  }
}

void refuse_lost_digits(std::string_view file, std::string_view place) {
  refuse(file,
         "{} has more digits than float64 holds; subtract a common offset, such as the first "
         "timestamp, before saving",
         place);
}

void refuse_rounded_integers(const MatrixView& view) {
  if (view.type != ElementType::i64 && view.type != ElementType::u64) return;
  const Elements values(view);
  for (std::int64_t row = 0; row < view.rows; ++row) {
    for (std::int64_t column = 0; column < view.columns; ++column) {
      if (!values.is_rounded(row, column)) continue;
      refuse_lost_digits(view.name, fmt::format("row {} (from 0)", row));
    }
  }
}

void refuse_part(const Reading& reading, const Input& input) {
  if (input.part.empty()) return;
  refuse(reading.path, "holds a single array, so leave out {}", shown(":" + input.part));
}

const Entry& choose_entry(const std::vector<Entry>& entries, Reading& reading, Input& input) {
  const std::string& path = reading.path;
  const char* role = role_name(input.role, reading.request);
  std::vector<const Entry*> fitting = candidates(entries, reading, input);
  const auto found = std::find_if(entries.begin(), entries.end(), [&](const Entry& entry) {
    if (!input.part.empty()) return entry.name == input.part;
    // A sparse X is what the user most likely means, so nothing is taken in its place.
    return input.role == Role::points && entry.kind == Kind::sparse && entry.name == "X";
  });
  if (found != entries.end() && found->kind == Kind::sparse) {
    if (fitting.empty() || (input.role == Role::points && fitting.front()->shape.size() == 1)) {
      refuse(path, "{} is sparse, and the file has no dense matrix; add one, such as a PCA",
             found->name);
    }
    refuse(path, "{} is sparse; name a dense matrix, as in {}:{}. It has {}", found->name, path,
           fitting.back()->name, described(fitting));
  }
  const auto admitted = [&](const Entry& entry) -> const Entry& {
    reading.admit(input, entry.shape, entry.narrow);
    return entry;
  };
  if (found != entries.end()) return admitted(*found);
  if (fitting.empty()) {
    for (const Entry& entry : entries) fitting.push_back(&entry);
    refuse(path, "has {}; it holds {}",
           input.part.empty() ? fmt::format("no array that can be the {}", role)
                              : "no array " + shown(input.part),
           described(fitting));
  }
  if (!input.part.empty()) {
    refuse(path, "has no array {}; for the {} it has {}", shown(input.part), role,
           described(fitting));
  }
  if (fitting.size() > 1) {
    refuse(path, "several arrays could be the {}: {}; name one, as in {}:{}", role,
           described(fitting), path, fitting.front()->name);
  }
  input.part = fitting.front()->name;
  if (entries.size() > 1) note(reading.notes, path, fmt::format("{} from {}", role, input.part));
  return admitted(*fitting.front());
}

}  // namespace pairsum::io
