// The installed component compiles and links. Without mpirun it goes only as far as it can without MPI.
#include <string>
#include <tilery/mpi.hpp>

int main() {
  try {
    const tilery::Communicator world(MPI_COMM_WORLD);
    tilery::jit("sum", [&](tilery::Tensor x) { return tilery::all_reduce(x, world); })(tilery::Array::zeros({1}));
  } catch (const tilery::Error& error) {
    return error.cause().find("MPI is not running") != std::string::npos ? 0 : 1;
  }
  return 1;
}
