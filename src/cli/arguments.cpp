#include "cli/arguments.hpp"

#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstring>
#include <sstream>

#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

std::string long_name(const Flag& flag) { return {flag.name, std::strcspn(flag.name, ",")}; }

/// 0 if it has no short form.
char letter_of(const Flag& flag) {
  const char* comma = std::strchr(flag.name, ',');
  return comma == nullptr ? '\0' : comma[1];
}

bool takes_value(const Flag& flag) { return *flag.value != '\0'; }

[[noreturn]] void misuse(const Command& command, const std::string& problem) {
  throw InputError(fmt::format("{}; see 'pairsum {} --help'", problem, command.name));
}

/// A command's flags in the forms that `getopt_long` takes. Each is known by its letter, or else by
/// a number that is no letter.
struct Grammar {
  struct Entry {
    Flag flag;
    std::string name;
  };
  std::map<int, Entry> entries;
  std::string letters = "-:";  // Files stay in their order, and a missing value has its own code.
  std::vector<option> options;

  explicit Grammar(const Command& command) {
    for (const FlagGroup& group : command.flags) {
      for (const Flag& flag : group.flags) {
        const char letter = letter_of(flag);
        const int code = letter != 0 ? letter : UCHAR_MAX + 1 + static_cast<int>(entries.size());
        const Entry& entry = entries.emplace(code, Entry{flag, long_name(flag)}).first->second;
        options.push_back({entry.name.c_str(), takes_value(flag) ? required_argument : no_argument,
                           nullptr, code});
        if (letter != 0) letters.append(1, letter).append(takes_value(flag) ? ":" : "");
      }
    }
    options.emplace_back();
  }
};

struct Given {
  std::string flag{};  ///< Empty for a file.
  std::optional<std::string> value{};
  bool repeats = false;
};

std::vector<Given> split(const Command& command, std::vector<std::string> words) {
  const Grammar grammar(command);
  words.insert(words.begin(), command.name);
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  std::vector<Given> given;
  const auto count = static_cast<int>(words.size());
  optind = 0;  // Starts afresh.
  for (int at = 1;; at = optind) {
    const int code =
        getopt_long(count, argv.data(), grammar.letters.c_str(), grammar.options.data(), nullptr);
    if (code == -1) break;
    const std::string& word = words[at];
    if (code == 1) {
      given.push_back({.value = word});
      continue;
    }
    const auto found = grammar.entries.find(code == '?' || code == ':' ? optopt : code);
    const std::string typed = word.substr(0, word.find('='));
    // An abbreviation that works today would break when a flag is added.
    if (found == grammar.entries.end() ||
        (word.starts_with("--") && typed != "--" + found->second.name)) {
      misuse(command, fmt::format("unrecognised option '{}'", typed));
    }
    const auto& [flag, name] = found->second;
    if (code == '?') misuse(command, fmt::format("--{} takes no value", name));
    if (code == ':') misuse(command, fmt::format("--{} needs a value", name));
    Given& last = given.emplace_back(Given{.flag = name, .repeats = flag.repeats});
    if (!takes_value(flag)) continue;
    std::string_view value = optarg;
    const bool own_word = optind > at + 1;
    const bool is_letter =
        value.size() == 2 && value[0] == '-' && grammar.entries.contains(value[1]);
    if (own_word && (value.starts_with("--") || is_letter)) {
      misuse(command, fmt::format("--{} needs a value before {}", name, value));
    }
    // The parser would take -o=y.npy for a file called "=y.npy".
    if (!own_word && typed.size() == 2 && value.starts_with('=')) value.remove_prefix(1);
    last.value = value;
  }
  for (int at = optind; at < count; ++at) given.push_back({.value = words[at]});
  return given;
}

/// The flag's usage, and its help in a column beside it.
std::string describe(const Flag& flag) {
  constexpr std::size_t kColumn = 29;
  constexpr std::size_t kWidth = 100;
  std::string text = "  ";
  if (letter_of(flag) != 0) text += fmt::format("-{}, ", letter_of(flag));
  text += fmt::format("--{} {} ", long_name(flag), flag.value);
  std::size_t line = 0;
  std::istringstream words(flag.help);
  for (std::string word; words >> word;) {
    if (text.size() - line + word.size() >= kWidth) line = text.append("\n").size();
    text.resize(std::max(text.size(), line + kColumn), ' ');
    text.append(" ").append(word);
  }
  return text + '\n';
}

template <class T>
std::optional<T> parse(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

Arguments::Arguments(const Command& command, const std::vector<std::string>& words) {
  for (const Given& given : split(command, words)) {
    const std::string& flag = given.flag;
    const std::string value = given.value.value_or("");
    if (given.value && value.empty()) {
      misuse(command, flag.empty() ? "a file's name is empty" : "--" + flag + " is empty");
    }
    if (flag.empty()) {
      files_.push_back(value);
    } else if (const auto [at, fresh] = values_.emplace(flag, value);
               !fresh && at->second != value) {
      if (!given.repeats) {
        misuse(command,
               fmt::format("--{} is given twice, as '{}' and as '{}'", flag, at->second, value));
      }
      later_[flag].push_back(value);
    }
  }
  if (has("help")) return;
  for (const FlagGroup& group : command.flags) {
    for (const Flag& flag : group.flags) {
      if (flag.preset != nullptr) values_.emplace(long_name(flag), flag.preset);
    }
  }
  if (files_.size() < command.fewest_files) {
    misuse(command, fmt::format("{} needs a file of points", command.name));
  }
  if (files_.size() > command.most_files) {
    const std::string& extra = files_[command.most_files];
    const bool parts = command.most_files > 0 && extra.ends_with(".npy");
    misuse(command,
           fmt::format("unexpected argument '{}'{}", extra,
                       parts ? "; for one array in several files, give a pattern in quotes, such "
                               "as 'part-*.npy'"
                             : ""));
  }
}

std::string Arguments::text(const std::string& flag) const {
  return has(flag) ? values_.at(flag) : "";
}

std::vector<std::string> Arguments::later(const std::string& flag) const {
  return later_.contains(flag) ? later_.at(flag) : std::vector<std::string>();
}

void Arguments::refuse(const std::string& flag, std::string_view expected) const {
  throw InputError(fmt::format("--{} takes {}, not '{}'", flag, expected, text(flag)));
}

std::optional<std::int64_t> Arguments::integer(const std::string& flag, std::int64_t least) const {
  if (!has(flag)) return std::nullopt;
  const auto value = parse_integer(text(flag));
  if (!value || *value < least) refuse(flag, fmt::format("a whole number of at least {}", least));
  return value;
}

std::uint64_t Arguments::seed() const {
  if (!has("seed")) return 0;
  const auto value = parse<std::uint64_t>(text("seed"));
  if (!value) refuse("seed", "a whole number from 0 to 2^64 - 1");
  return *value;
}

std::optional<double> Arguments::number(const std::string& flag, bool zero_too) const {
  if (!has(flag)) return std::nullopt;
  const double value = parse<double>(text(flag)).value_or(-1);
  if (!std::isfinite(value) || value < 0 || (value == 0 && !zero_too)) {
    refuse(flag, zero_too ? "a number of at least 0" : "a number above 0");
  }
  return value;
}

std::vector<double> Arguments::numbers(const std::string& flag) const {
  std::vector<double> values;
  const std::string list = text(flag);
  for (std::size_t begin = 0; has(flag) && begin <= list.size();) {
    const std::size_t end = std::min(list.find(',', begin), list.size());
    values.push_back(parse<double>(std::string_view(list).substr(begin, end - begin)).value_or(0));
    if (!std::isfinite(values.back()) || values.back() <= 0) {
      refuse(flag, "a number above 0, or several with commas between them");
    }
    begin = end + 1;
  }
  return values;
}

std::optional<std::int64_t> Arguments::bytes(const std::string& flag) const {
  if (!has(flag)) return std::nullopt;
  std::string size = text(flag);
  for (char& c : size) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::size_t unit_at = std::min(size.find_first_of(" kmgtb"), size.size());
  std::string_view unit = std::string_view(size).substr(unit_at);
  if (unit.starts_with(' ')) unit.remove_prefix(1);

  double value = parse<double>(std::string_view(size).substr(0, unit_at)).value_or(0);
  if (const auto power = std::string_view("kmgt").find(unit.empty() ? 'b' : unit.front());
      power != std::string_view::npos) {
    value = std::ldexp(value, 10 * static_cast<int>(power + 1));
    unit.remove_prefix(unit.substr(1) == "ib" ? 2 : 1);
  }
  if (!(value >= 1 && value < 0x1p63) || !(unit.empty() || unit == "b")) {
    refuse(flag, "a size such as 512M or 40G");
  }
  return static_cast<std::int64_t>(value);
}

std::size_t Arguments::choice(const std::string& flag,
                              std::span<const std::string_view> choices) const {
  if (!has(flag)) return 0;
  std::string listed;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (choices[i] == text(flag)) return i;
    listed.append(i == 0 ? "" : i + 1 < choices.size() ? ", " : " or ").append(choices[i]);
  }
  refuse(flag, listed);
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  return parse<std::int64_t>(text);
}

std::string help_of(const Command& command) {
  std::string flags;
  for (const FlagGroup& group : command.flags) {
    flags += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) flags += describe(flag);
  }
  return fmt::format("Usage: {}\n\n{}.\n{}\nExamples:\n{}", command.usage, command.summary, flags,
                     command.examples);
}

}  // namespace pairsum::cli
