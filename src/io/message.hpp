// Errors and notes about a file.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

namespace pairsum::io {

using Notes = std::vector<std::string>;

[[noreturn]] void throw_input_error(std::string_view file, const std::string& what);

/// Throws InputError with the message "file: ...".
template <class... Args>
[[noreturn]] void refuse(std::string_view file, fmt::format_string<Args...> what, Args&&... args) {
  throw_input_error(file, fmt::format(what, std::forward<Args>(args)...));
}

/// Adds "file: what", unless it is there already.
void note(Notes& notes, std::string_view file, const std::string& what);

/// A file's own text for a message: in quotes, and cut short if it is long.
std::string shown(std::string_view text);

/// "a, b, c", with the middle of a list longer than `most` left out.
std::string listed(const std::vector<std::string>& items, std::size_t most = 12);

/// "1 row", "2 rows".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace pairsum::io
