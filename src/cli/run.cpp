#include "cli/run.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <csignal>
#include <exception>
#include <new>
#include <optional>
#include <system_error>

#include "cli/command.hpp"
#include "cli/session.hpp"
#include "cli/settings.hpp"
#include "comm/launch/lifetime.hpp"
#include "core/shared_library.hpp"
#include "engine/runtime/team.hpp"
#include "pairsum/error.hpp"

namespace pairsum::cli {
namespace {

std::vector<Command> all_commands() {
  return {matvec_command(),     nearest_command(), cluster_command(), solve_command(),
          silhouette_command(), energy_command(),  medoid_command(),  bench_command(),
          devices_command(),    selftest_command()};
}

std::string overview() {
  std::string text =
      "Usage: pairsum COMMAND [FILE...] [OPTION...]\n\n"
      "Exact sums over all pairs of points, on GPUs and CPUs. For several GPUs, give --devices "
      "all,\n"
      "or start one rank for each under mpirun or srun.\n\n"
      "Commands:\n";
  for (const Command& command : all_commands()) {
    text += fmt::format("  {:<12}{}\n", command.name, command.summary);
  }
  return text +
         "\nExamples:\n"
         "  mpirun -np 8 pairsum matvec X.npy --alpha alpha.npy -o y.npy\n"
         "  pairsum silhouette cells.h5ad:obsm/X_pca --labels cells.h5ad:obs/leiden\n"
         "  pairsum energy before.csv after.csv --permutations 999\n\n"
         "'pairsum COMMAND --help' lists a command's options, and 'pairsum --version' the "
         "version.\n\n"
         "Exit status: 0 done, 1 failure at run time, 2 bad usage or input, 3 --verify or\n"
         "selftest failed or a solve did not converge, 75 stopped on SIGUSR1 with the checkpoint\n"
         "saved.\n";
}

Command find_command(const std::string& name) {
  std::string names;
  for (Command& command : all_commands()) {
    if (command.name == name) return std::move(command);
    names += fmt::format("{}{}", names.empty() ? "" : ", ", command.name);
  }
  if (name == "mmd") names += "; the squared MMD is 'pairsum energy A B --metric gaussian'";
  throw InputError(fmt::format("{}; the first argument is one of {}. See 'pairsum --help'",
                               name.empty() ? "no command" : "unknown command '" + name + "'",
                               names));
}

// What the command line asks for. An error in it waits until one rank can report it for all.
struct Wanted {
  std::optional<Command> command{};
  Arguments arguments{};
  std::string text{};  // to print, without a command
  double timeout_seconds = ContextOptions{}.timeout_seconds;
  std::exception_ptr error{};
};

Wanted read_request(std::vector<std::string> words) {
  const std::string first = words.empty() ? "" : words.front();
  const bool help = first == "--help" || first == "-h" || first == "help";
  if (first == "--version") return {.text = fmt::format("pairsum {}\n", version())};
  if (help && words.size() == 1) return {.text = overview()};
  try {
    if (help) return {.text = help_of(find_command(words[1]))};
    Command command = find_command(first);
    words.erase(words.begin());
    Arguments arguments(command, words);
    if (arguments.has("help")) return {.text = help_of(command)};
    const double timeout = context_options_of(arguments).timeout_seconds;
    return {.command = std::move(command),
            .arguments = std::move(arguments),
            .timeout_seconds = timeout};
  } catch (const InputError&) {
    return {.error = std::current_exception()};
  }
}

Context open_context(const Arguments& arguments, const comm::Launch& launch) {
  ContextOptions options = context_options_of(arguments);
  options.on_message = note;
  const auto communicator = launch.communicator();
  return communicator ? engine::Runtime::context_on(*communicator, options) : Context(options);
}

ExitStatus serve(const Wanted& request, const comm::Launch& launch, const Stopwatch& since_start) {
  if (request.error) std::rethrow_exception(request.error);
  if (!request.command) {
    if (launch.rank() == 0) print(request.text);
    return kDone;
  }
  launch.check();
  options_of(request.arguments);  // Bad ones are refused before any device starts.
  const Context context = open_context(request.arguments, launch);
  // Otherwise each rank's heap would keep arrays of up to 32 MiB after they are freed.
  if (context.ranks() > 1) mallopt(M_MMAP_THRESHOLD, 1 << 16);
  return engine::on_threads(context, [&](const engine::Thread& own) {
    engine::Runtime::of(own.context)->device->activate();
    Session session(request.arguments, own.context, since_start);
    return request.command->run(session);
  });
}

ExitStatus status_of(const std::exception& error) {
  if (dynamic_cast<const Stopped*>(&error) != nullptr) return kStopped;
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kFailure;
}

void report(int status, const std::string& message) {
  note(status == kStopped ? message : "error: " + message);
}

int launch_and_serve(const Wanted& request, const Stopwatch& since_start) {
  comm::Launch launch(request.timeout_seconds, report);
  ExitStatus status = kDone;
  try {
    status = serve(request, launch, since_start);
  } catch (const std::bad_alloc&) {
    const Error error("out of host memory; give the job more, or make the problem smaller");
    return launch.finish(kFailure, &error);
  } catch (const std::system_error& cause) {
    // That is all that a thread says when it cannot start.
    const bool no_thread = cause.code() == std::errc::resource_unavailable_try_again;
    const Error error(no_thread
                          ? "cannot start a thread; give the job more memory, or raise its ulimit"
                          : cause.what());
    return launch.finish(kFailure, &error);
  } catch (const std::exception& error) {
    return launch.finish(status_of(error), &error);
  }
  return launch.finish(status);
}

}  // namespace

std::string_view version() { return PAIRSUM_VERSION; }

int run(int argc, char** argv) {
  // A file that outgrows `ulimit -f` is then a failed write, with a message and nothing left over.
  std::signal(SIGXFSZ, SIG_IGN);
  keep_stdout_for_results();
  const Stopwatch since_start;
  try {
    SharedLibrary::search_first(
        folders_in("_PAIRSUM_LIBRARY_FOLDERS"));  // From the wheel's command.
    return launch_and_serve(read_request({argv + 1, argv + argc}), since_start);
  } catch (const std::exception& error) {
    report(kFailure, error.what());
    return status_of(error);
  }
}

}  // namespace pairsum::cli
