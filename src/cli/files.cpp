#include "cli/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <filesystem>
#include <mutex>
#include <utility>

#include "cli/cut_input.hpp"
#include "cli/settings.hpp"
#include "cli/signature.hpp"
#include "core/atomic_file.hpp"
#include "core/checkpoint_claim.hpp"
#include "core/element.hpp"
#include "engine/runtime/local.hpp"
#include "engine/schedule/grid.hpp"
#include "io/text.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

namespace fs = std::filesystem;

/// One rank decodes less than this sooner than all ranks could start to.
constexpr std::uint64_t kLeastSharedBytes = std::uint64_t{256} << 20;

std::uint64_t least_shared_bytes(const Session& session) {
  return session.options().distribution == Distribution::sharded ? 0 : kLeastSharedBytes;
}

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

// The column of the latitude, if the matrix has only that and a longitude.
std::optional<int> latitude_in(const io::Matrix& matrix) {
  const auto has = [&](int place, const char* part) {
    return boost::algorithm::icontains(matrix.column_names[place], part);
  };
  for (int place = 0; place < 2 && matrix.column_names.size() == 2; ++place) {
    const auto is_longitude = [&](int column) { return has(column, "lon") || has(column, "lng"); };
    if (has(place, "lat") && !is_longitude(place) && is_longitude(1 - place)) return place;
  }
  return std::nullopt;
}

void put_latitude_first(io::Matrix& matrix, const io::Matrix& other) {
  if (latitude_in(matrix) != 1) return;
  if (!latitude_in(other)) {
    throw InputError(
        fmt::format("{} has the longitude first, and {} does not say which comes first; name its "
                    "columns lat and lon, or put the latitude first in both",
                    matrix.view.name, other.view.name));
  }
  MatrixView& view = matrix.view = with_strides(matrix.view);
  view.data = static_cast<const char*>(view.data) + view.column_stride;
  view.column_stride = -view.column_stride;
}

}  // namespace

Files::Files(Session& session, Output output, Use use)
    : session_(session),
      may_shard_(session.context().ranks() > 1 &&
                 session.options().distribution != Distribution::replicated),
      may_share_(may_shard_ && !session.arguments().has("verify")) {
  const Stopwatch watch;
  io::Request request = request_of(session.arguments());
  const Arguments& arguments = session.arguments();
  request.maps_hdf5 = use == Use::once && may_share_;
  if (may_share_ && !arguments.has("devices") && !request.drop_unlabelled) {
    request.share = {session.context().rank(), session.context().ranks(),
                     least_shared_bytes(session)};
  }
  request.more_labels = arguments.later("labels");
  if (arguments.has("within")) {
    request.more_labels.push_back(arguments.text("within"));
  }
  session.on_root("reading the input", [&] { open(arguments, request, output); });
  const bool local = read_own_rows(request);
  map_on_other_ranks(request);
  points_ = inputs_.points.view;
  others_ = other_points_.view;
  points_.local = local;
  if (local) points_.rows = inputs_.points.own.value().count;
  session.add_reading(watch.seconds());
}

void Files::share_rows() {
  const Context& context = session_.context();
  for (MatrixView* view : {&points_, &others_}) {
    const auto bytes =
        static_cast<std::uint64_t>(view->rows * view->columns * element_bytes(view->type));
    const auto agreed = [&](bool own) {
      return engine::least_of(session_.runtime(), own ? 1 : 0, "reading the input") != 0;
    };
    const bool is_large = view->data != nullptr && bytes >= least_shared_bytes(session_);
    if (!agreed(may_share_ && !view->local && (is_large || !session_.is_root()))) continue;
    const Range all{0, session_.is_root() ? view->rows : 0};
    const Range own = agreed(is_large)
                          ? engine::block_share(view->rows, 1, context.rank(), context.ranks())
                          : all;
    *view = engine::numbered_from(with_strides(*view), -own.begin);
    view->rows = own.size();
    view->local = true;
  }
}

std::vector<std::int64_t> Files::own_labels(const io::Labels* labels) const {
  const engine::Runtime& runtime = session_.runtime();
  std::vector<std::int32_t> codes = labels != nullptr ? labels->codes : std::vector<std::int32_t>();
  engine::enter(runtime, [&] {
    if (!points_.local ||
        engine::greatest_of(runtime, std::ssize(codes), "dealing the labels") == 0)
      return;
    const Range own = engine::holders_of(runtime, points_)[runtime.ranks->rank()];
    codes = engine::dealt(runtime, std::move(codes), own);
  });
  return {codes.begin(), codes.end()};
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
  if (!std::ranges::all_of(paths, is_file)) request.share = {};
  // Labels are read whole, and with them any points that share their files.
  const std::vector<std::string> own = io::files_of(request.points);
  if (!request.labels.empty() && std::ranges::count(paths, own.front()) > 1) request.share = {};
  read(arguments, request);
  for (const std::string& line : inputs_.notes) note(line);
  if (latitude_in(inputs_.points) && !arguments.has("coordinates")) {
    note(
        "latitude and longitude count as flat coordinates; for great circles, give "
        "--coordinates latlon");
  }
}

void Files::read(const Arguments& arguments, const io::Request& request) {
  inputs_ = io::read_inputs(request);
  if (arguments.text("coordinates") == "latlon") {
    std::optional<io::Matrix>& other = inputs_.other_points;
    put_latitude_first(inputs_.points, other ? *other : inputs_.points);
    if (other) put_latitude_first(*other, inputs_.points);
  }
  if (inputs_.other_points) other_points_.view = inputs_.other_points->view;
  // The library's messages count the rows of the matrix that it is given.
  if (!inputs_.kept_rows.empty()) inputs_.points.view.name += " without its unlabelled rows";
  if (request.transpose) {
    inputs_.points.view.name += " transposed";
    other_points_.view.name += " transposed";
  }
  if (inputs_.alpha) alpha_ = inputs_.alpha->view;
  if (inputs_.labels) label_names_ = inputs_.labels->names;
}

bool Files::read_own_rows(io::Request& request) {
  constexpr std::string_view kReading = "reading the input";
  if (request.share.ranks == 1) return false;
  std::uint64_t origin = 0;
  const auto find_origin = [&] {
    if (inputs_.points.own)
      origin = signature_of(request.points) ^ (inputs_.points.own->origin << 1U);
  };
  session_.on_root(kReading, find_origin);
  std::uint64_t first = origin;
  session_.runtime().ranks->broadcast(&first, sizeof first, 0, kReading);
  if (first == 0) return false;
  session_.on_each(kReading, [&] {
    if (session_.is_root()) return;
    try {
      const std::vector<std::string> files = io::files_of(request.points);
      explain_cut_inputs(files);
      const bool beside = !request.alpha.empty() && io::files_of(request.alpha) == files;
      read(session_.arguments(), {.points = request.points,
                                  .alpha = beside ? request.alpha : "",
                                  .features = request.features,
                                  .share = request.share,
                                  .only_points = true});
      find_origin();
    } catch (const Error&) {
      origin = 0;  // Rank 0 reads these rows instead, and reports what is wrong with them.
    }
  });
  if (engine::least_of(session_.runtime(), origin == first ? 1 : 0, kReading) != 0) return true;
  inputs_ = {};
  request.share = {};
  session_.on_root(kReading, [&] { read(session_.arguments(), request); });
  return false;
}

void Files::map_on_other_ranks(const io::Request& request) {
  if (!may_shard_) return;
  std::array<std::uint64_t, 2> signatures{};
  session_.on_root("reading the input", [&] {
    signatures[0] = signature_of(request.points, inputs_.points);
    if (inputs_.other_points)
      signatures[1] = signature_of(request.other_points, *inputs_.other_points);
  });
  session_.runtime().ranks->broadcast(signatures.data(), sizeof signatures, 0, "reading the input");
  if (session_.is_root()) return;
  // Ranks that are threads take turns: neither the readers' libraries nor the list of watched files
  // may be used by two at once.
  static std::mutex turn;
  const std::lock_guard lock(turn);
  if (!inputs_.points.own) inputs_.points = map_same(request.points, request, signatures[0]);
  other_points_ = map_same(request.other_points, request, signatures[1]);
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
