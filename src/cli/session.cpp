#include "cli/session.hpp"

#include "analysis/rows.hpp"
#include "cli/settings.hpp"
#include "cli/stop.hpp"

namespace pairsum::cli {
namespace {

Context open_context(const Arguments& arguments, const comm::Launch& launch) {
  ContextOptions options = context_options_of(arguments);
  options.on_message = note;
  const auto communicator = launch.communicator();
  return communicator ? engine::Runtime::context_on(*communicator, options) : Context(options);
}

}  // namespace

Session::Session(const Arguments& arguments, const comm::Launch& launch,
                 const Stopwatch& since_start)
    : arguments_(arguments),
      options_(options_of(arguments)),
      context_(open_context(arguments, launch)),
      starting_seconds_(since_start.seconds()) {
  options_.on_progress = ProgressMeter();
  options_.should_stop = stop_poll(!options_.checkpoint.empty(), is_root());
  if (options_.checkpoint.empty()) return;
  on_root("claiming the checkpoint",
          [&] { claim_.emplace(options_.checkpoint, CheckpointClaim::Purpose::keep); });
}

void Session::on_root(std::string_view what, const std::function<void()>& work) const {
  runtime().ranks->agree(what, [&] {
    if (is_root()) work();
  });
}

analysis::Method Session::method(const Report& report) const {
  return {options_.metric, report, analysis::host_threads(*runtime().device)};
}

}  // namespace pairsum::cli
