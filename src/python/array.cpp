#include "python/array.hpp"

#include <nanobind/stl/string.h>

#include <array>
#include <cstdint>

#include "pairsum/error.hpp"

namespace nb = nanobind;

namespace pairsum::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct Spelling {
  char numpy_kind;
  Code dlpack_code;
  int bytes;
  ElementType type;
};

constexpr std::array<Spelling, 13> kSpellings{{
    {'b', Code::Bool, 1, ElementType::boolean},
    {'i', Code::Int, 1, ElementType::i8},
    {'i', Code::Int, 2, ElementType::i16},
    {'i', Code::Int, 4, ElementType::i32},
    {'i', Code::Int, 8, ElementType::i64},
    {'u', Code::UInt, 1, ElementType::u8},
    {'u', Code::UInt, 2, ElementType::u16},
    {'u', Code::UInt, 4, ElementType::u32},
    {'u', Code::UInt, 8, ElementType::u64},
    {'f', Code::Float, 2, ElementType::f16},
    {'f', Code::Float, 4, ElementType::f32},
    {'f', Code::Float, 8, ElementType::f64},
    {'V', Code::Bfloat, 2, ElementType::bf16},  // The package lets no other 'V' through.
}};

template <class Matches>
ElementType find_type(const std::string& name, const Matches& matches) {
  for (const Spelling& spelling : kSpellings) {
    if (matches(spelling)) return spelling.type;
  }
  throw InputError(name + ": its elements are of an unsupported type; convert them to float32");
}

}  // namespace

Matrix borrow_numpy(const nb::object& array, const std::string& name) {
  const nb::object dtype = array.attr("dtype");
  const char kind = nb::cast<std::string>(dtype.attr("kind")).front();
  const int bytes = nb::cast<int>(dtype.attr("itemsize"));
  const nb::object shape = array.attr("shape");
  const nb::object strides = array.attr("strides");
  const bool is_column = nb::len(shape) == 1;
  const auto address = nb::cast<std::uintptr_t>(array.attr("ctypes").attr("data"));
  const auto matches = [&](const Spelling& s) { return s.numpy_kind == kind && s.bytes == bytes; };
  return {.view = {.data = reinterpret_cast<const void*>(address),
                   .type = find_type(name, matches),
                   .rows = nb::cast<std::int64_t>(shape[0]),
                   .columns = is_column ? 1 : nb::cast<std::int64_t>(shape[1]),
                   .row_stride = nb::cast<std::int64_t>(strides[0]),
                   .column_stride = is_column ? bytes : nb::cast<std::int64_t>(strides[1]),
                   .byte_swapped = !nb::cast<bool>(dtype.attr("isnative")),
                   .name = name},
          .numpy_owner = array};
}

Matrix borrow_dlpack(const nb::ndarray<nb::ro>& array, const std::string& name) {
  const nb::dlpack::dtype dtype = array.dtype();
  const int bytes = dtype.bits / 8;
  const bool is_column = array.ndim() == 1;
  const bool on_gpu = array.device_type() == nb::device::cuda::value ||
                      array.device_type() == nb::device::cuda_managed::value;
  const auto matches = [&](const Spelling& s) {
    return s.dlpack_code == static_cast<Code>(dtype.code) && s.bytes == bytes && dtype.lanes == 1;
  };
  return {.view = {.data = array.data(),
                   .type = find_type(name, matches),
                   .rows = static_cast<std::int64_t>(array.shape(0)),
                   .columns = is_column ? 1 : static_cast<std::int64_t>(array.shape(1)),
                   .row_stride = array.stride(0) * bytes,
                   .column_stride = is_column ? bytes : array.stride(1) * bytes,
                   .memory = on_gpu ? Memory::device : Memory::host,
                   .name = name},
          .dlpack_owner = array};
}

}  // namespace pairsum::python
