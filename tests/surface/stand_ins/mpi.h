// All that <tilery/mpi.hpp> needs of MPI, so that its names are listed where MPI is not installed.
using MPI_Comm = int;
