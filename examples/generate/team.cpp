#include "team.hpp"

#if GENERATE_WITH_MPI
#include <tilery/mpi.hpp>
#endif

namespace generate {

namespace tl = tilery;

Team team_of_all_ranks() {
#if GENERATE_WITH_MPI
  const tl::Communicator world = tl::Communicator::world();
  return {.rank = world.rank(),
          .size = world.size(),
          .sum = [world](const tl::Tensor& x) { return tl::all_reduce(x, world); },
          .join = [world](const tl::Tensor& x) { return tl::all_gather(x, world, {.dim = -1}); }};
#else
  throw tl::Error("--split needs MPI, which this program was built without");
#endif
}

}  // namespace generate
