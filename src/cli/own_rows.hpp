// Leaves each rank only its own rows of large inputs. It reads those itself, if the format allows
// that and it sees the files that rank 0 sees. Otherwise rank 0 sends them.
#pragma once

#include <functional>

#include "cli/session.hpp"
#include "io/read.hpp"

namespace pairsum::cli {

/// Collective. Rank 0 has the `inputs` that `read` gave it for its share of the request.
void share_rows(const Session& session, const io::Request& request, io::Inputs& inputs,
                const std::function<io::Inputs(const io::Request&)>& read);

}  // namespace pairsum::cli
