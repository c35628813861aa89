#include "cli/session.hpp"

#include <chrono>
#include <future>
#include <utility>

#include "analysis/rows.hpp"
#include "cli/settings.hpp"
#include "cli/stop.hpp"
#include "comm/mpi/group.hpp"

namespace pairsum::cli {
Session::Session(const Arguments& arguments, Context context, const Stopwatch& since_start)
    : arguments_(arguments),
      options_(options_of(arguments)),
      context_(std::move(context)),
      starting_seconds_(since_start.seconds()) {
  options_.on_progress = ProgressMeter();
  options_.should_stop = stop_poll(!options_.checkpoint.empty(), is_root());
  if (options_.checkpoint.empty()) return;
  on_root("claiming the checkpoint",
          [&] { claim_.emplace(options_.checkpoint, CheckpointClaim::Purpose::keep); });
}

void Session::on_root(std::string_view what, const std::function<void()>& work) const {
  on_each(what, is_root() ? work : nullptr);
}

void Session::on_each(std::string_view what, const std::function<void()>& work) const {
  runtime().ranks->agree(what, [&] {
    if (!work) return;
    const bool over_mpi = dynamic_cast<comm::MpiRanks*>(runtime().ranks.get()) != nullptr;
    if (!over_mpi || comm::mpi().allows_threads()) return work();
    // Only this thread may call MPI, so it sends the heartbeats while another reads or writes.
    std::future<void> done = std::async(std::launch::async, work);
    while (done.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      runtime().ranks->pulse(what);
    }
    done.get();
  });
}

analysis::Method Session::method(const Report& report) const {
  return {options_.metric, report, analysis::host_threads(*runtime().device), options_.coordinates,
          runtime().ranks.get()};
}

}  // namespace pairsum::cli
