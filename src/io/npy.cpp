#include "io/npy.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "io/labels.hpp"
#include "io/limits.hpp"
#include "io/text.hpp"

namespace pairsum::io {
namespace {

static_assert(std::endian::native == std::endian::little, "the readers assume little-endian");

constexpr const char* kCut = "is cut short inside its header; copy or write it again";

std::size_t dictionary_offset(std::string_view start) { return start[6] == 1 ? 10 : 12; }

/// The Python dictionary in a header. It is flat, unless it describes records.
void read_dictionary(std::string text, const std::string& name, NpyHeader& header) {
  std::ranges::replace(text, '"', '\'');
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; });
  const auto fail = [&] {
    refuse(name, "the .npy header is damaged: {}; write the file again", shown(text));
  };
  const auto value_of = [&](std::string_view key) {  // And all that follows it.
    const std::string start = fmt::format("'{}':", key);
    const std::size_t at = text.find(start);
    if (at == std::string::npos) fail();
    return std::string_view(text).substr(at + start.size());
  };
  std::string_view type = value_of("descr");
  if (type.starts_with('[')) return;
  type.remove_prefix(type.starts_with("u'") ? 2 : type.starts_with('\'') ? 1 : 0);  // Python 2
  header.type = type.substr(0, type.find('\''));
  header.fortran_order = value_of("fortran_order").starts_with("True");
  if (!header.fortran_order && !value_of("fortran_order").starts_with("False")) fail();
  std::string_view rest = value_of("shape");
  for (char before = '('; rest.starts_with(before) && !rest.substr(1).starts_with(')');
       before = ',') {
    const char* end = rest.data() + rest.size();
    const auto [next, error] = std::from_chars(rest.data() + 1, end, header.shape.emplace_back());
    if (error != std::errc{}) fail();
    rest = {next + (next != end && *next == 'L' ? 1 : 0), end};  // Python 2
  }
  if (!rest.starts_with(')') && !rest.starts_with(",)") && !rest.starts_with("()")) fail();
}

bool is_text(const NpyHeader& header) { return header.kind() == 'U' || header.kind() == 'S'; }

/// Refuses the types that cannot serve the input.
std::uint64_t item_bytes(const NpyHeader& header, const Input& input) {
  if (header.kind() == 'O') {
    refuse(input.name,
           "holds Python objects as a pickle, which is never loaded because it can run code; save "
           "a.astype({}) instead",
           input.role == Role::labels ? "str" : "float");
  }
  if (header.kind() == 'V') {
    refuse(input.name, "holds records or raw bytes; save a plain array of numbers instead");
  }
  if (is_text(header) && input.role != Role::labels) {
    refuse(input.name, "holds text where numbers are needed; save a.astype(float) instead");
  }
  const std::string_view code = std::string_view(header.type).substr(1);
  std::uint32_t size = 0;
  const auto [end, error] = std::from_chars(code.data() + 1, code.data() + code.size(), size);
  const bool long_double = header.type == "<f16" && sizeof(long double) == 16;
  if (std::string_view("<>|=").find(header.type[0]) == std::string_view::npos || size == 0 ||
      end != code.data() + code.size() ||
      !(is_text(header) || npy_element_type(code) || long_double)) {
    refuse(input.name, "holds elements of type {}; save real numbers, as a.astype(float) gives",
           shown(header.type));
  }
  return std::uint64_t{size} * (header.kind() == 'U' ? 4 : 1);
}

Labels text_labels(std::string_view data, std::size_t width, const NpyHeader& header,
                   const std::string& name) {
  LabelCollector collector(name);
  std::string text;
  for (std::size_t at = 0; at < data.size(); at += width) {
    text.clear();
    if (header.kind() == 'S') text = data.substr(at, width);
    for (std::size_t i = 0; header.kind() == 'U' && i < width; i += 4) {
      std::uint32_t code = 0;
      std::memcpy(&code, &data[at + i], 4);
      append_utf8(text, header.type[0] == '>' ? __builtin_bswap32(code) : code);
    }
    text.erase(text.find_last_not_of('\0') + 1);
    collector.add(text);
  }
  return std::move(collector).finish();
}

Bytes rounded_to_double(std::string_view data, const std::string& name) {
  Buffer buffer(name);
  for (std::size_t at = 0; at < data.size(); at += sizeof(long double)) {
    long double wide = 0;
    std::memcpy(&wide, &data[at], sizeof wide);
    const auto value = static_cast<double>(wide);
    std::memcpy(buffer.extend(sizeof value), &value, sizeof value);
  }
  return std::move(buffer).finish();
}

}  // namespace

std::optional<ElementType> npy_element_type(std::string_view code) {
  using enum ElementType;
  static constexpr std::pair<std::string_view, ElementType> kTypes[] = {
      {"b1", boolean}, {"i1", i8},  {"u1", u8},  {"i2", i16}, {"u2", u16}, {"i4", i32},
      {"u4", u32},     {"i8", i64}, {"u8", u64}, {"f2", f16}, {"f4", f32}, {"f8", f64}};
  for (const auto& [spelling, type] : kTypes) {
    if (code == spelling) return type;
  }
  return std::nullopt;
}

std::size_t npy_header_size(std::string_view start, const std::string& name) {
  if (!start.starts_with("\x93NUMPY")) refuse(name, "is not a NumPy array");
  if (start.size() < kNpyPrefix) refuse(name, kCut);
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) {
    refuse(name, "is in version {} of the .npy format; versions 1 to 3 can be read", version);
  }
  const std::size_t begin = dictionary_offset(start);
  std::uint32_t length = 0;
  std::memcpy(&length, &start[8], begin - 8);
  if (length > limits::kNpyHeader) {
    refuse(name, "claims a header of {} bytes, and the limit is {}; save a plain array of numbers",
           length, limits::kNpyHeader);
  }
  return begin + length;
}

NpyHeader parse_npy_header(std::string_view start, const std::string& name) {
  NpyHeader header;
  header.size = npy_header_size(start, name);
  if (start.size() < header.size) refuse(name, kCut);
  const std::string_view dictionary = start.substr(0, header.size).substr(dictionary_offset(start));
  read_dictionary(std::string(dictionary), name, header);
  return header;
}

void read_npy_array(const Bytes& bytes, Input& input, const Reading* reading) {
  const NpyHeader header = parse_npy_header(bytes.data, input.name);
  const std::uint64_t item = item_bytes(header, input);
  check_shape(input, header.shape);
  const std::uint64_t row =
      saturating_product(item, header.shape.size() == 2 ? header.shape[1] : 1);
  const std::uint64_t needed = saturating_product(row, header.shape[0]);
  const std::size_t held = bytes.data.size() - header.size;
  if (held < needed) {
    refuse(input.name,
           "is cut short: its header claims {} rows of {} bytes, but only {} bytes follow; copy or "
           "write it again",
           header.shape[0], row, held);
  }
  if (held > needed) {
    refuse(input.name,
           "has {} after its {}, as when arrays are appended to a file; save them as one array, or "
           "as shards",
           counted(held - needed, "byte"), counted(header.shape[0], "row"));
  }
  Bytes values{bytes.data.substr(header.size, needed), bytes.owner, bytes.mapped};
  if (is_text(header)) {
    input.labels = text_labels(values.data, item, header, input.name);
    return;
  }
  const auto type = npy_element_type(std::string_view(header.type).substr(1));
  if (!type) values = rounded_to_double(values.data, input.name);
  Matrix matrix = dense_matrix(values, type.value_or(ElementType::f64), header.shape, input.name);
  MatrixView& view = matrix.view;
  view.byte_swapped = header.type[0] == '>' && item > 1;
  if (header.fortran_order && view.columns > 1) {
    view.row_stride = view.column_stride;
    view.column_stride *= view.rows;
  }
  deliver(input, std::move(matrix), reading);
}

void read_npy(Reading& reading) {
  for (Input* input : reading.inputs) {
    refuse_part(reading, *input);
    read_npy_array(reading.bytes, *input, &reading);
    reading.admit(*input);
  }
}

}  // namespace pairsum::io
