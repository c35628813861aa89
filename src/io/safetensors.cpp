// safetensors: the header's length, a header in JSON, and then the tensors' values.
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "core/element.hpp"
#include "io/array.hpp"
#include "io/limits.hpp"

namespace pairsum::io {
namespace {

using Json = nlohmann::json;

struct Tensor {
  std::string type;
  std::vector<std::uint64_t> range;  ///< Its first byte and its end, from the header's end.
};

std::optional<ElementType> safetensors_type(std::string_view name) {
  using enum ElementType;
  static const std::map<std::string_view, ElementType> types{
      {"BOOL", boolean}, {"I8", i8},   {"U8", u8},   {"I16", i16}, {"U16", u16},
      {"I32", i32},      {"U32", u32}, {"I64", i64}, {"U64", u64}, {"F16", f16},
      {"BF16", bf16},    {"F32", f32}, {"F64", f64}};
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

[[noreturn]] void damaged(const std::string& path) {
  refuse(path, "the safetensors file is cut short or damaged; copy or write it again");
}

std::vector<std::uint64_t> sizes_of(const Json& list, const std::string& path) {
  std::vector<std::uint64_t> sizes;
  for (const Json& size : list) {
    if (!size.is_number_unsigned()) damaged(path);
    sizes.push_back(size);
  }
  return sizes;
}

void list_tensors(std::string_view text, const std::string& path, std::vector<Entry>& entries,
                  std::vector<Tensor>& tensors) try {
  const Json header = Json::parse(text);
  for (const auto& [name, fields] : header.items()) {
    if (name == "__metadata__") continue;
    const std::string type = fields.at("dtype");
    const std::optional<ElementType> element = safetensors_type(type);
    const bool real = type.find('F') != std::string::npos;
    entries.push_back({.name = name,
                       .kind = !element ? Entry::Kind::other
                               : real   ? Entry::Kind::real
                                        : Entry::Kind::integer,
                       .shape = sizes_of(fields.at("shape"), path),
                       .narrow = element && is_narrow(*element)});
    tensors.push_back({type, sizes_of(fields.at("data_offsets"), path)});
  }
} catch (const Json::exception&) {
  damaged(path);
}

}  // namespace

void read_safetensors(Reading& reading) {
  Bytes values = reading.bytes;
  std::uint64_t length = 0;
  std::memcpy(&length, values.data.data(), sizeof length);
  values.data.remove_prefix(sizeof length);
  if (length > values.data.size()) damaged(reading.path);
  if (length > limits::kSafetensorsHeader) {
    refuse(reading.path, "has a header of {} bytes, and the limit is {}; save the tensor alone",
           length, limits::kSafetensorsHeader);
  }
  std::vector<Entry> entries;
  std::vector<Tensor> tensors;
  list_tensors(values.data.substr(0, length), reading.path, entries, tensors);
  values.data.remove_prefix(length);

  for (Input* input : reading.inputs) {
    const Entry& entry = choose_entry(entries, reading, *input);
    const auto& [type_name, range] = tensors[&entry - entries.data()];
    const std::optional<ElementType> type = safetensors_type(type_name);
    if (!type) {
      refuse(input->name, "holds elements of type {}; save it as float32", shown(type_name));
    }
    check_shape(*input, entry.shape);
    std::uint64_t size = element_bytes(*type);
    for (const std::uint64_t extent : entry.shape) size = saturating_product(size, extent);
    if (range.size() != 2 || range[0] > range[1] || range[1] > values.data.size() ||
        range[1] - range[0] != size) {
      damaged(reading.path);
    }
    const Bytes tensor{values.data.substr(range[0], size), values.owner, values.mapped};
    deliver(*input, dense_matrix(tensor, *type, entry.shape, input->name));
  }
}

}  // namespace pairsum::io
