// All of Tilery, and collectives over MPI. Link with `tilery::mpi`.
#pragma once

#include "mpi/collectives.hpp"
#include "mpi/communicator.hpp"
#include "tilery.hpp"
