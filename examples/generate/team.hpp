#pragma once

#include <functional>
#include <tilery/tilery.hpp>

namespace generate {

/// The processes that run one model together. By default it is this one alone.
struct Team {
  using Collective = std::function<tilery::Tensor(const tilery::Tensor&)>;

  int rank = 0, size = 1;
  Collective sum = std::identity();
  Collective join = std::identity();  ///< Along the last dim.
};

/// All ranks that `mpirun` has started. Throws if the program was built without MPI.
[[nodiscard]] Team team_of_all_ranks();

}  // namespace generate
