// Numbers, and their absence, as text spells them.
#pragma once

#include <optional>
#include <string_view>

namespace pairsum::io {

/// The nearest double, which may be infinite or NaN, if all of `text` is a number.
std::optional<double> parse_number(std::string_view text, char decimal = '.');

/// Whether `text` is a finite number under either decimal mark.
bool is_number(std::string_view text);

/// Whether it is that, or would be without a currency, a percent sign, brackets or digit groups.
bool resembles_number(std::string_view text);

/// Digits alone, perhaps after a minus sign.
bool is_integer(std::string_view text);

/// Nothing, NA, NaN, NULL and the like, or a spreadsheet's error value.
bool is_missing(std::string_view text);

/// Text that is neither a number nor a sign for a missing one, such as NA or ?.
bool is_word(std::string_view text);

}  // namespace pairsum::io
