#include "engine/runtime/agreement.hpp"

#include <fcntl.h>

#include <array>

#include "pairsum/error.hpp"

namespace pairsum::engine {

void enter(const Runtime& runtime, const std::function<void()>& work) {
  runtime.ranks->guard([&] {
    runtime.device->activate();
    work();
  });
}

void refuse(const Runtime& runtime, const std::string& message) {
  runtime.ranks->agree("refusing the input", [&] { throw InputError(message); });
  throw InputError(message);
}

Index greatest_of(const Runtime& runtime, Index value, std::string_view what) {
  runtime.ranks->allreduce(&value, 1, comm::Reduce::max, what);
  return value;
}

Index least_of(const Runtime& runtime, Index value, std::string_view what) {
  return ~greatest_of(runtime, ~value, what);
}

bool all_equal(const Runtime& runtime, std::int64_t value, std::string_view what) {
  std::array<std::int64_t, 2> most{value, ~value};
  runtime.ranks->allreduce(most.data(), 2, comm::Reduce::max, what);
  return most[0] == ~most[1];
}

void require_same_options(const Runtime& runtime, const std::string& description) {
  const auto digest = static_cast<Index>(std::hash<std::string>()(description) >> 1);
  if (all_equal(runtime, digest, "checking the options")) return;
  refuse(runtime, "the ranks were given different options; pass the same on every rank");
}

std::optional<FilePart> open_together(const Runtime& runtime, std::string name, std::string path) {
  constexpr std::string_view kOpening = "opening a file together";
  comm::broadcast(*runtime.ranks, name, kOpening);
  comm::broadcast(*runtime.ranks, path, kOpening);
  FilePart part{Descriptor(open(name.c_str(), O_WRONLY | O_CLOEXEC)), std::move(path)};
  if (least_of(runtime, part.shared.is_open() ? 1 : 0, kOpening) == 0) return std::nullopt;
  return part;
}

std::string corruption_message(const std::string& data) {
  return "the checksum of " + data +
         " is wrong: memory or a link is faulty; run `pairsum selftest` on these nodes";
}

void refuse_overflow(const Runtime& runtime) {
  refuse(runtime, "the result overflows float64; scale the points or alpha down");
}

}  // namespace pairsum::engine
