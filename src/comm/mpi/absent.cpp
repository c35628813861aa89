// MPI's place in a build that leaves it out.
#include "comm/mpi/mpi.hpp"
#include "pairsum/error.hpp"

namespace pairsum::comm {

const Mpi& mpi(const MpiHint& /*hint*/) {
  throw Error(
      "several ranks need MPI, and this pairsum was built without it. Run it as one process, or "
      "build it with -DPAIRSUM_MPI=ON");
}

}  // namespace pairsum::comm
