// The MPI that a build from source found.
#include "comm/mpi/mpi.hpp"

namespace pairsum::comm {

const Mpi& mpi(const MpiHint& /*hint*/) { return *pairsum_mpi_bridge(); }

}  // namespace pairsum::comm
