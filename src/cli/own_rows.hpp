// Each rank reads its own rows of large inputs, if all ranks see the files that rank 0 sees.
#pragma once

#include <functional>

#include "cli/session.hpp"
#include "io/read.hpp"

namespace pairsum::cli {

/// The first labels, and then the others.
std::vector<io::Labels*> labelings_of(io::Inputs& inputs);

/// Collective. Rank 0 has its `inputs`, of some of which it has read only its own rows. The others
/// `read` theirs. Returns false if that failed, so that rank 0 has to read all rows after all.
bool read_own_rows(const Session& session, io::Request request, io::Inputs& inputs,
                   const std::function<void(const io::Request&)>& read);

}  // namespace pairsum::cli
