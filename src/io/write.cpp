#include "io/write.hpp"

#include <fmt/ranges.h>
#include <sys/stat.h>

#include <cmath>
#include <iterator>

#include "io/message.hpp"
#include "io/number.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

std::string format_of(const std::string& path, bool archives) {
  std::string extension = extension_of(path);
  if (extension.empty() && path.starts_with("/dev/")) return "csv";
  if (is_one_of(extension, {"npy", "csv", "tsv", "txt"}) || (archives && extension == "npz")) {
    return extension;
  }
  refuse(path, "an output's name gives its format; end it in .npy, {}.csv or .tsv",
         archives ? ".npz, " : "");
}

bool is_device(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode);
}

std::int64_t rows_written(const Result& result) {
  return result.kept_rows.empty() ? result.rows : result.file_rows;
}

/// Calls `append(row, point)` for each row of the file, with -1 as a dropped row's point, and
/// writes what it adds to `pending`.
template <class Append>
void write_rows(const Result& result, AtomicFile& file, std::string& pending, Append append) {
  if (result.rows_before > 0) pending.clear();  // The first part has written this header.
  std::int64_t point = 0;
  for (std::int64_t row = 0; row < rows_written(result); ++row) {
    const bool kept = result.kept_rows.empty() ||
                      (point < result.rows && result.kept_rows[point] == result.first_name + row);
    append(row, kept ? point++ : -1);
    write_if_long(file, pending);
  }
  file.write(pending);
}

void write_npy(const Result& result, AtomicFile& file) {
  std::vector<std::int64_t> shape{rows_written(result) + result.rows_after};
  if (!result.one_dimensional || result.columns != 1) shape.push_back(result.columns);
  std::string pending = npy_header(result.integers ? "<i8" : "<f8", shape);
  const std::vector<double> dropped(result.columns, NAN);
  std::vector<std::int64_t> whole;
  write_rows(result, file, pending, [&](std::int64_t, std::int64_t point) {
    const double* values = point < 0 ? dropped.data() : result.values + point * result.columns;
    if (result.integers) whole.assign(values, values + result.columns);
    const void* words = result.integers ? static_cast<const void*>(whole.data()) : values;
    pending.append(static_cast<const char*>(words), result.columns * sizeof(double));
  });
}

void write_text(const Result& result, AtomicFile& file, const TextStyle& style) {
  const char delimiter = style.delimiter;
  const bool named = result.row_names != nullptr && !result.row_names->empty();
  std::string pending;
  if (named) pending.append(result.row_names_title) += delimiter;
  std::vector<std::string> label_fields;
  if (result.labels != nullptr) {
    pending.append(result.labels_title) += delimiter;
    for (const auto& name : result.labels->names) label_fields.push_back(style.field(name));
  }
  for (std::int64_t column = 0; column < result.columns; ++column) {
    pending += style.field(result.column_names[column]);
    pending += column + 1 < result.columns ? delimiter : '\n';
  }
  write_rows(result, file, pending, [&](std::int64_t row, std::int64_t point) {
    if (named)
      pending.append(style.field((*result.row_names)[result.first_name + row])) += delimiter;
    if (result.labels != nullptr) {
      if (point >= 0) pending += label_fields[result.labels->codes[point]];
      pending += delimiter;
    }
    for (std::int64_t column = 0; column < result.columns; ++column) {
      if (point >= 0) {
        // The shortest text that reads back, with no exponent on a whole number such as an index.
        fmt::format_to(std::back_inserter(pending), "{}",
                       result.values[point * result.columns + column]);
      } else {
        pending += "NaN";  // Readers skip a row that is wholly empty.
      }
      pending += column + 1 < result.columns ? delimiter : '\n';
    }
  });
}

}  // namespace

ResultFile::ResultFile(const std::string& path, bool archives)
    : format_(format_of(path, archives)),
      style_{format_ == "csv" ? ',' : '\t', is_device(path)},
      file_(path) {}

void ResultFile::stage(const Result& result) {
  if (is_array()) {
    write_npy(result, file_);
  } else {
    write_text(result, file_, style_);
  }
  if (result.rows_after == 0) file_.prepare();
}

std::string TextStyle::field(std::string_view text) const {
  return terminal ? csv_field(printable(text), delimiter) : csv_field(text, delimiter);
}

void write_if_long(AtomicFile& file, std::string& pending) {
  constexpr std::size_t kChunk = 1 << 20;
  if (pending.size() < kChunk) return;
  file.write(pending);
  pending.clear();
}

std::string npy_header(std::string_view type, const std::vector<std::int64_t>& shape) {
  constexpr std::size_t kHeader = 128;  // A multiple of 64 that holds any two sizes.
  std::string header("\x93NUMPY\1\0", 8);
  header += {static_cast<char>(kHeader - 10), '\0'};
  header += fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
                        fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  header.resize(kHeader - 1, ' ');
  return header + '\n';
}

std::string csv_field(std::string_view text, char delimiter) {
  const auto first = text.find_first_not_of(" \t\r\n");
  const bool formula = first != std::string_view::npos && !is_number(text) &&
                       std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  // Spreadsheets split at a comma, a semicolon or a tab by locale, whatever the file's name.
  const char special[] = {delimiter, ',', ';', '\t', '"', '\r', '\n', '#', '\0'};
  const bool quoted = text.find_first_of(special) != std::string_view::npos ||
                      text.starts_with(' ') || text.ends_with(' ');
  std::string field = quoted ? "\"" : "";
  if (formula) field += '\'';
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  if (quoted) field += '"';
  return field;
}

}  // namespace pairsum::io
