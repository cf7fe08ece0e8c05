#!/usr/bin/env bash
# usage: mpirun_here.sh RANKS PROGRAM [ARGUMENT...]
# Starts the ranks on this machine alone and over shared memory, for tests and benchmarks. There may be more of them
# than cores, and the user may be root, as in a container. The settings are Open MPI's; another MPI ignores them.
set -euo pipefail

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
# A container seldom lets one process read another's memory.
export OMPI_MCA_btl_vader_single_copy_mechanism=none
# These would look for displays and GPUs.
export HWLOC_COMPONENTS=-gl,-opencl
# MPI does not free all that it allocates.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0

exec "${MPIEXEC:-mpiexec}" -n "$@"
