// An input that is cut short while it is mapped raises SIGBUS at the next look at a lost page.
#pragma once

#include <string>
#include <vector>

namespace pairsum::cli {

/// From now on, a SIGBUS after a change to one of these files ends the process with a message and
/// `kFailure`. Any other SIGBUS goes to the earlier handler. Call it after MPI has set its own.
void explain_cut_inputs(const std::vector<std::string>& paths);

}  // namespace pairsum::cli
