#include "cli/settings.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "cli/admission.hpp"
#include "core/metric.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

// In the order of the enumerations.
constexpr std::array<std::string_view, 3> kBackends{"auto", "cuda", "cpu"};
constexpr std::array<std::string_view, 3> kPrecisions{"auto", "f64", "f32"};
constexpr std::array<std::string_view, 3> kDistributions{"auto", "replicated", "sharded"};
constexpr std::array<std::string_view, 2> kCoordinates{"cartesian", "latlon"};
constexpr std::array<std::string_view, 2> kPairings{"auto", "position"};
constexpr std::array<std::string_view, 2> kOnOff{"on", "off"};
constexpr std::string_view kKernelMetrics = "gaussian, laplacian, matern32 or matern52";

FlagGroup input_flags() {
  return {
      "Reading (FILE:NAME picks a part of a file, as in cells.h5ad:obsm/X_pca)",
      {{"transpose", "", "The file holds one point per column"},
       {"features", "LIST", "The columns to use: names, numbers from 1, or ranges such as 2-5"},
       {"header", "yes|no", "Whether a table has a line of column names (default: detected)"},
       {"delimiter", "CHAR", "Between a table's cells: a character, tab or space"},
       {"decimal", "CHAR", "A table's decimal mark: . or ,"},
       {"skip-lines", "N", "Skip this many lines above a table"},
       {"encoding", "NAME",
        "Of tables that are not UTF-8 and have no byte-order mark, as in CP1251"},
       {"exact-labels", "", "Keep apart a table's labels that differ only in case or spacing"},
       {"pair", "auto|position",
        "Pair the other inputs' rows with the points by row names where both have them, or always "
        "by position"}}};
}

FlagGroup checkpoint_flags() {
  return {"Long runs",
          {{"checkpoint", "FILE",
            "Save progress here, also on SIGUSR1, and resume from the file if it exists"},
           {"checkpoint-every", "SECONDS", "The time between checkpoints (default: 600)"}}};
}

const char* metric_help(Metrics metrics) {
  if (metrics == Metrics::kernels) return "gaussian (default), laplacian, matern32 or matern52";
  if (metrics == Metrics::distances) return "euclidean (default), sqeuclidean, cosine or manhattan";
  if (metrics == Metrics::distances_and_dot)
    return "euclidean (default), sqeuclidean, cosine, manhattan, or dot (the largest products "
           "first)";
  return "euclidean (default), sqeuclidean, cosine, manhattan, or one of the kernels gaussian, "
         "laplacian, matern32, matern52";
}

FlagGroup method_flags(Metrics metrics) {
  const bool solves = metrics == Metrics::kernels;
  FlagGroup group{
      "Computing",
      {{.name = "metric",
        .value = "NAME",
        .help = metric_help(metrics),
        .preset = solves ? "gaussian" : nullptr},
       {"bandwidth", "H",
        "A kernel's length scale, or H1,H2,... with one for each feature (default: a sample's "
        "median distance)"},
       {"precision", "auto|f64|f32",
        solves ? "Of the products inside: auto takes f32 where it is accurate enough. The residual "
                 "is always from f64"
               : "auto is f32 for float32 and float16 points that are not latlon, else f64"},
       {"symmetry", "on|off", "Compute each distance once for both its points (default: on)"},
       {"distribution", "MODE",
        "auto, replicated (each rank holds all points) or sharded (only its share)"},
       {"memory-limit", "SIZE", "The memory that one rank may use, such as 512M or 40G"},
       {"kernel", "NAME",
        "Force the code that computes: direct, tensor, mma or portable on a GPU; direct or gram on "
        "a CPU; far-field on either (auto by default)"}}};
  if (!solves && metrics != Metrics::all)
    std::erase_if(group.flags,
                  [](const Flag& flag) { return flag.name == std::string_view("bandwidth"); });
  return group;
}

FlagGroup launch_flags() {
  return {"Running",
          {{"backend", "auto|cuda|cpu", "auto takes the CPU only when no rank sees a GPU"},
           {"devices", "LIST",
            "Several GPUs from this one process, without a launcher: all, or numbers such as 0,1. "
            "cpu,cpu gives two ranks on the CPU"},
           {"share-gpu", "", "Let several ranks use one GPU, for trying things out"},
           {"timeout", "SECONDS", "How long to wait for a silent rank (default: 300)"},
           {"json", "", "Print one JSON object and nothing else on stdout"},
           {"help,h", "", "Show this help"}}};
}

void require(const Arguments& arguments, const char* flag, const char* needed) {
  if (arguments.has(flag) && !arguments.has(needed)) {
    throw InputError(fmt::format("--{} has no effect without --{}", flag, needed));
  }
}

Precision precision_of(const Arguments& arguments) {
  return static_cast<Precision>(arguments.choice("precision", kPrecisions));
}

// The word also means a similarity, which is what most users look for under this flag.
std::string compute_kernel_of(const Arguments& arguments) {
  std::string name = arguments.text("kernel");
  for (const std::string_view similarity : {"gauss", "rbf", "laplac", "matern"}) {
    if (!name.starts_with(similarity)) continue;
    throw InputError(fmt::format(
        "--kernel chooses the code that computes, not the formula; for '{}', give --metric {}",
        name, kKernelMetrics));
  }
  return name;
}

}  // namespace

std::vector<FlagGroup> with_common_flags(std::vector<Flag> own) {
  if (own.empty()) return {method_flags(Metrics::all), launch_flags()};
  return {{"Options", std::move(own)}, input_flags(), method_flags(Metrics::all), launch_flags()};
}

std::vector<FlagGroup> with_file_flags(std::vector<Flag> own, Metrics metrics) {
  own.push_back(kCoordinatesFlag);
  own.push_back(kVerifyFlag);
  return {{"Options", std::move(own)},
          input_flags(),
          method_flags(metrics),
          checkpoint_flags(),
          launch_flags()};
}

ContextOptions context_options_of(const Arguments& arguments) {
  ContextOptions options;
  options.backend = static_cast<Backend>(arguments.choice("backend", kBackends));
  options.devices = arguments.text("devices");
  options.share_gpu = arguments.has("share-gpu");
  options.timeout_seconds = arguments.number("timeout").value_or(options.timeout_seconds);
  return options;
}

Options options_of(const Arguments& arguments) {
  Options options;
  if (arguments.has("metric")) options.metric = parse_metric(arguments.text("metric"));
  options.bandwidths = arguments.numbers("bandwidth");
  if (options.bandwidths.size() == 1) options.bandwidth = std::exchange(options.bandwidths, {})[0];
  if (arguments.has("bandwidth") && !is_kernel(options.metric)) {
    throw InputError(fmt::format("--bandwidth is for kernels, and {} is not one; add --metric {}",
                                 metric_name(options.metric), kKernelMetrics));
  }
  options.precision = precision_of(arguments);
  options.coordinates = static_cast<Coordinates>(arguments.choice("coordinates", kCoordinates));
  options.symmetry = arguments.choice("symmetry", kOnOff) == 0;
  options.distribution =
      static_cast<Distribution>(arguments.choice("distribution", kDistributions));
  options.memory_limit = arguments.bytes("memory-limit").value_or(0);
  if (arguments.has("kernel")) options.kernel = compute_kernel_of(arguments);
  require(arguments, "checkpoint-every", "checkpoint");
  options.checkpoint = arguments.text("checkpoint");
  options.checkpoint_every_seconds =
      arguments.number("checkpoint-every", true).value_or(options.checkpoint_every_seconds);
  return options;
}

io::Request request_of(const Arguments& arguments) {
  require(arguments, "drop-unlabelled", "labels");
  const std::vector<std::string>& files = arguments.files();
  io::Request request{
      .points = files.front(),
      .other_points = files.size() > 1 ? files[1] : arguments.text("targets"),
      .alpha = arguments.text(arguments.has("values") ? "values" : "alpha"),
      .labels = arguments.text("labels"),
      .transpose = arguments.has("transpose"),
      .features = arguments.text("features"),
      .drop_unlabelled = arguments.has("drop-unlabelled"),
      .table = io::parse_table_options(arguments.text("header"), arguments.text("delimiter"),
                                       arguments.text("decimal")),
      .pairing = static_cast<io::Pairing>(arguments.choice("pair", kPairings))};
  request.alpha_is_logarithm = arguments.has("log-alpha");
  if (request.alpha_is_logarithm) request.alpha = arguments.text("log-alpha");
  if (arguments.has("values")) request.alpha_name = "the values";
  request.table.skip_lines = arguments.integer("skip-lines", 0).value_or(0);
  request.table.encoding = arguments.text("encoding");
  request.exact_labels = arguments.has("exact-labels");
  // How many points are left without the unlabelled ones, no header says.
  if (!request.drop_unlabelled) {
    request.admit = Admission(precision_of(arguments), files.size() > 1);
  }
  return request;
}

std::string_view name_of(Backend backend) { return kBackends.at(static_cast<int>(backend)); }

std::string_view name_of(Precision precision) {
  return kPrecisions.at(static_cast<int>(precision));
}

std::string_view name_of(Distribution distribution) {
  return kDistributions.at(static_cast<int>(distribution));
}

}  // namespace pairsum::cli
