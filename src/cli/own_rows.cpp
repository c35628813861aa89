#include "cli/own_rows.hpp"

#include <filesystem>
#include <mutex>

#include "cli/cut_input.hpp"
#include "core/synthetic.hpp"
#include "io/bytes.hpp"
#include "io/labels.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

constexpr std::string_view kReading = "reading the input";

/// Of the files' sizes, their times and a sample of their bytes. It tells an input from other files
/// that have the same names on another node, such as stale copies.
std::uint64_t signature_of(const std::string& input) {
  constexpr std::size_t kSamples = 16;
  std::uint64_t signature = 0;
  for (const std::string& path : io::files_of(input)) {
    std::error_code error;
    const io::Bytes bytes = io::load_file(path);
    const auto written = std::filesystem::last_write_time(path, error).time_since_epoch().count();
    signature = random_word(random_word(signature, bytes.data.size()), written);
    for (std::size_t i = 0; i < kSamples; ++i) {
      const std::string_view sample = bytes.data.substr(bytes.data.size() * i / kSamples, 1024);
      signature = random_word(signature, std::hash<std::string_view>()(sample));
      bytes.release_pages();
    }
  }
  return signature;
}

std::vector<std::string*> names_in(io::Request& request) {
  std::vector names{&request.points, &request.other_points, &request.alpha, &request.labels};
  for (std::string& name : request.more_labels) names.push_back(&name);
  return names;
}

/// For each of those names, what all ranks must agree on, or 0 unless it has only its own rows.
std::vector<std::uint64_t> origins_of(io::Request request, io::Inputs& inputs) {
  std::vector own{inputs.points.own, inputs.other_points ? inputs.other_points->own : std::nullopt,
                  inputs.alpha ? inputs.alpha->own : std::nullopt};
  for (const io::Labels* labels : labelings_of(inputs)) own.push_back(labels->own);
  const std::vector<std::string*> names = names_in(request);
  std::vector<std::uint64_t> origins(names.size());
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (own[i]) origins[i] = random_word(signature_of(*names[i]), own[i]->origin) | 1U;
  }
  return origins;
}

}  // namespace

std::vector<io::Labels*> labelings_of(io::Inputs& inputs) {
  if (!inputs.labels) return {};
  std::vector all{&*inputs.labels};
  for (io::Labels& labels : inputs.more_labels) all.push_back(&labels);
  return all;
}

bool read_own_rows(const Session& session, io::Request request, io::Inputs& inputs,
                   const std::function<void(const io::Request&)>& read) {
  comm::Ranks& ranks = *session.runtime().ranks;
  std::vector<std::uint64_t> origins;
  session.on_root(kReading, [&] { origins = origins_of(request, inputs); });
  comm::broadcast(ranks, origins, kReading);
  if (std::ranges::max(origins) == 0) return true;
  // Points that are not shared are few, and their other inputs may tell which columns they have.
  const std::vector<std::string*> names = names_in(request);
  for (std::size_t i = 0; i < names.size() && origins[0] != 0; ++i) {
    if (origins[i] == 0) names[i]->clear();
  }
  bool sound = true;
  session.on_each(kReading, [&] {
    if (session.is_root()) return;
    // Ranks that are threads take turns: neither the readers' libraries nor the list of watched
    // files may be used by two at once.
    static std::mutex turn;
    const std::lock_guard lock(turn);
    try {
      for (const std::string* name : names) {
        if (!name->empty()) explain_cut_inputs(io::files_of(*name));
      }
      read(request);
      sound = origins_of(request, inputs) == origins;
    } catch (const Error&) {
      sound = false;  // Rank 0 reports what is wrong.
    }
  });
  for (const io::Labels* labels : labelings_of(inputs))
    sound = sound && std::ranges::count(labels->codes, io::Labels::kMissing) == 0;
  if (engine::least_of(session.runtime(), sound ? 1 : 0, kReading) == 0) return false;
  for (io::Labels* labels : labelings_of(inputs)) {
    if (!labels->own) continue;
    std::string own;
    for (const std::string& name : labels->names) own.append(name) += '\0';
    io::join_names(*labels, ranks.allgather(own, kReading));
  }
  return true;
}

}  // namespace pairsum::cli
