// Requests to stop from outside: SIGUSR1, or the file that PAIRSUM_STOP_FILE names.
#pragma once

#include <functional>

namespace pairsum::cli {

/// From here on, SIGUSR1 is a request and no longer ends the process. It may be called before any
/// library has been initialised.
void catch_stop_signal();

/// For `Options::should_stop`. Without a checkpoint a stop would lose the work, so then it never
/// stops, and on the rank that `speaks` it says why.
std::function<bool()> stop_poll(bool has_checkpoint, bool speaks);

}  // namespace pairsum::cli
