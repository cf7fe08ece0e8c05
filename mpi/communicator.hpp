#pragma once

#include <mpi.h>

namespace tilery {
namespace detail {
class RankGroup;
}  // namespace detail

/// The processes that take part in a collective. Copies are the same communicator, and kernels may outlive them.
class Communicator {
 public:
  /// All ranks of `comm` must call this together. It keeps a duplicate of `comm` until MPI ends.
  explicit Communicator(MPI_Comm comm);

  /// That of `MPI_COMM_WORLD`. If MPI has not been started, this starts it, and ends it when the process exits.
  [[nodiscard]] static Communicator world();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

 private:
  friend class detail::RankGroup;

  detail::RankGroup* group_;
};

}  // namespace tilery
