// Packs a structure's fields into bytes for `Ranks::allgather`, between ranks of one build.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "comm/collectives.hpp"
#include "pairsum/error.hpp"

namespace pairsum::comm {
namespace record {

template <class T>
void write(std::string& bytes, const T& value) {
  if constexpr (std::is_scalar_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else {
    write(bytes, value.size());
    for (const auto& element : value) write(bytes, element);
  }
}

template <class T>
void read(std::string_view& bytes, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    if (bytes.size() < sizeof value) throw Error("the ranks run different builds of pairsum");
    std::memcpy(&value, bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
  } else {
    std::size_t size = 0;
    read(bytes, size);
    for (value.clear(); value.size() < size;) {
      value.push_back({});
      read(bytes, value.back());
    }
  }
}

}  // namespace record

/// Every rank's `own`, by rank. `fields` ties the members that travel: scalars, and strings and
/// vectors of them.
template <class T, class Fields>
std::vector<T> allgather_records(Ranks& group, T own, const Fields& fields, std::string_view what) {
  std::string packed;
  std::apply([&](const auto&... field) { (record::write(packed, field), ...); }, fields(own));
  std::vector<T> all;
  for (const std::string& theirs : group.allgather(packed, what)) {
    std::string_view bytes = theirs;
    std::apply([&](auto&... field) { (record::read(bytes, field), ...); },
               fields(all.emplace_back()));
  }
  return all;
}

}  // namespace pairsum::comm
