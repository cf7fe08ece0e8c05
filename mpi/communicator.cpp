#include "mpi/communicator.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "mpi/rank_group.hpp"

namespace tilery {
namespace {

/// `MPI_Finalize` waits for the other ranks, which may never come if this one has failed.
void end_mpi(int status, void* starter) {
  if (getpid() != *static_cast<const pid_t*>(starter) || !detail::mpi_is_running()) return;
  int size = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::fflush(nullptr);
  status != 0 && size > 1 ? MPI_Abort(MPI_COMM_WORLD, status) : MPI_Finalize();
}

MPI_Comm started_world() {
  int is_started = 0, threads = 0;
  MPI_Initialized(&is_started);
  if (is_started != 0) return MPI_COMM_WORLD;
  detail::require_success(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threads));
  static pid_t starter = getpid();  // A forked child is no rank.
  on_exit(end_mpi, &starter);
  return MPI_COMM_WORLD;
}

}  // namespace

Communicator::Communicator(MPI_Comm comm) : group_(&detail::RankGroup::join(comm)) {}

Communicator Communicator::world() {
  static const Communicator all(started_world());
  return all;
}

int Communicator::rank() const { return group_->rank(); }
int Communicator::size() const { return group_->size(); }

}  // namespace tilery
