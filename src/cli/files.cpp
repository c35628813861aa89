#include "cli/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "cli/cut_input.hpp"
#include "cli/own_rows.hpp"
#include "cli/settings.hpp"
#include "core/atomic_file.hpp"
#include "core/checkpoint_claim.hpp"
#include "core/element.hpp"
#include "engine/shares/shares.hpp"
#include "io/select.hpp"
#include "io/text.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

namespace fs = std::filesystem;

/// One rank decodes less than this sooner than all ranks could start to.
constexpr std::uint64_t kLeastSharedBytes = std::uint64_t{256} << 20;
/// A table that is not kept takes twice as long to read.
constexpr std::uint64_t kMostParsedBytes = std::uint64_t{4} << 30;

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::exists(a, error)) return fs::equivalent(a, b, error);
  // A link may lead to a file that is yet to be written.
  const auto full_name = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(follow_links(path), error), error);
  };
  const fs::path full = full_name(a);
  return !error && full == full_name(b);
}

std::vector<std::string> input_files(const io::Request& request) {
  std::vector<std::string> paths;
  std::vector<std::string> inputs{request.points, request.other_points, request.alpha,
                                  request.labels};
  inputs.insert(inputs.end(), request.more_labels.begin(), request.more_labels.end());
  for (const std::string& input : inputs) {
    if (input.empty()) continue;
    for (std::string& path : io::files_of(input)) paths.push_back(std::move(path));
  }
  return paths;
}

void refuse_overwrites(const Arguments& arguments, const std::vector<std::string>& inputs) {
  std::vector<std::pair<std::string, std::string>> taken;  // a file, and what it serves as
  taken.reserve(inputs.size());
  for (const std::string& input : inputs) taken.emplace_back(input, "an input");
  for (const std::string flag : {"output", "plot", "distances", "tree", "gradient", "predictions",
                                 "variances", "checkpoint"}) {
    if (!arguments.has(flag)) continue;
    const std::string path = arguments.text(flag);
    for (const auto& [other, role] : taken) {
      if (same_file(path, other)) {
        throw InputError(fmt::format("{}: it is both the {} and {}; give --{} another name", path,
                                     flag, role, flag));
      }
    }
    taken.emplace_back(path, "the " + flag);
  }
}

void put_latitude_first(io::Matrix& matrix, const io::Matrix& other) {
  if (io::latitude_in(matrix) != 1) return;
  if (!io::latitude_in(other)) {
    throw InputError(
        fmt::format("{} has the longitude first, and {} does not say which comes first; name its "
                    "columns lat and lon, or put the latitude first in both",
                    matrix.view.name, other.view.name));
  }
  if (matrix.parse) return io::keep_columns(matrix, {1, 0});
  MatrixView& view = matrix.view = with_strides(matrix.view);
  view.data = static_cast<const char*>(view.data) + view.column_stride;
  view.column_stride = -view.column_stride;
}

io::Inputs read(const Arguments& arguments, const io::Request& request) {
  io::Inputs inputs = io::read_inputs(request);
  std::optional<io::Matrix>& other = inputs.other_points;
  if (arguments.text("coordinates") == "latlon") {
    put_latitude_first(inputs.points, other ? *other : inputs.points);
    if (other) put_latitude_first(*other, inputs.points);
  }
  // The library's messages count the rows of the matrix that it is given.
  if (!inputs.kept_rows.empty()) inputs.points.view.name += " without its unlabelled rows";
  if (request.transpose) inputs.points.view.name += " transposed";
  if (request.transpose && other) other->view.name += " transposed";
  return inputs;
}

MatrixView given(const io::Matrix& matrix) {
  MatrixView view = io::held_rows(matrix);
  view.local = matrix.own.has_value();
  return view;
}

}  // namespace

Files::Files(Session& session, Output output, bool shares) {
  const Stopwatch watch;
  const Arguments& arguments = session.arguments();
  const Distribution distribution = session.options().distribution;
  const int ranks =
      shares && distribution != Distribution::replicated ? session.context().ranks() : 1;
  io::Request request = request_of(arguments);
  const bool forced = distribution == Distribution::sharded;
  request.share = {ranks > 1 ? session.context().rank() : 0, ranks, forced ? 0 : kLeastSharedBytes,
                   forced ? engine::kHostPieceBytes : kMostParsedBytes};
  request.more_labels = arguments.later("labels");
  if (arguments.has("within")) request.more_labels.push_back(arguments.text("within"));
  session.on_root("reading the input", [&] { open(arguments, request, output); });
  if (ranks > 1)
    share_rows(session, request, inputs_,
               [&](const io::Request& own) { return read(arguments, own); });
  points_ = given(inputs_.points);
  if (inputs_.other_points) others_ = given(*inputs_.other_points);
  if (inputs_.alpha) alpha_ = given(*inputs_.alpha);
  for (io::Labels& labels : std::exchange(inputs_.labels, {}))
    labelings_.push_back({{labels.codes.begin(), labels.codes.end()}, std::move(labels.names)});
  labelings_.resize(1 + request.more_labels.size());
  session.finish_reading(watch.seconds());
}

void Files::open(const Arguments& arguments, io::Request request, Output output) {
  const std::vector<std::string> paths = input_files(request);
  refuse_overwrites(arguments, paths);
  explain_cut_inputs(paths);
  if (arguments.has("json") && has_result_on_stdout(arguments)) {
    throw InputError("--json keeps stdout to itself; give each output the name of a file");
  }
  for (const std::string flag :
       {"output", "distances", "tree", "gradient", "predictions", "variances"}) {
    if (flag == "output" && output != Output::numbers) continue;
    if (arguments.has(flag)) outputs_.try_emplace(flag, arguments.text(flag));
  }
  if (arguments.has("plot") && io::extension_of(arguments.text("plot")) != "svg") {
    arguments.refuse("plot", "a name that ends in .svg");
  }
  if (arguments.has("plot")) plot_.emplace(arguments.text("plot"));

  // If another rank cannot read its rows, this one reads everything again, which no pipe allows.
  std::error_code error;
  const auto is_file = [&](const std::string& path) { return fs::is_regular_file(path, error); };
  if (!std::ranges::all_of(paths, is_file) || request.drop_unlabelled) request.share = {};
  inputs_ = read(arguments, request);
  for (const std::string& line : inputs_.notes) note(line);
  if (io::latitude_in(inputs_.points) && !arguments.has("coordinates")) {
    note(
        "latitude and longitude count as flat coordinates; for great circles, give "
        "--coordinates latlon");
  }
}

void Files::stage_plot(const std::string& svg) {
  plot_.value().write(svg);
  plot_->prepare();
}

io::ResultFile* Files::file(const std::string& flag) {
  const auto found = outputs_.find(flag);
  return found != outputs_.end() ? &found->second : nullptr;
}

void Files::commit() {
  for (auto& [flag, output] : outputs_) output.commit();
  if (plot_) plot_->commit();
}

void Files::write(const io::Result& result) {
  if (outputs_.contains("output")) outputs_.at("output").stage(result);
  if (result.rows_after == 0) commit();
}

bool has_result_on_stdout(const Arguments& arguments) {
  return std::ranges::any_of(std::array{"output", "gradient"}, [&](const char* flag) {
    return streams_to_standard_output(arguments.text(flag));
  });
}

void remove_checkpoint(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return;
  try {
    CheckpointClaim(path, CheckpointClaim::Purpose::keep).confirm();
  } catch (const Error& failure) {
    return note(fmt::format("the checkpoint was not removed: {}", failure.what()));
  }
  if (!fs::remove(fs::canonical(path, error), error)) {
    note(
        fmt::format("{}: the finished checkpoint could not be removed: {}", path, error.message()));
  }
}

}  // namespace pairsum::cli
