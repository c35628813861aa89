#include "io/message.hpp"

#include <algorithm>

#include "io/text.hpp"
#include "pairsum/error.hpp"

namespace pairsum::io {
namespace {

std::string about(std::string_view file, const std::string& what) {
  return printable(fmt::format("{}: {}", file, what));
}

}  // namespace

void throw_input_error(std::string_view file, const std::string& what) {
  throw InputError(about(file, what));
}

void note(Notes& notes, std::string_view file, const std::string& what) {
  std::string line = about(file, what);
  if (std::find(notes.begin(), notes.end(), line) == notes.end()) notes.push_back(std::move(line));
}

std::string shown(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("'{}{}'", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::string listed(const std::vector<std::string>& items, std::size_t most) {
  std::string list;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) list += ", ";
    if (i + 2 == most && items.size() > most) {
      list += fmt::format("({} more), ", items.size() - 1 - i);
      i = items.size() - 1;
    }
    list += items[i];
  }
  return list;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace pairsum::io
