// The groups of rows in bench_device. Each throws if a result is wrong.
#pragma once

#include "bench/support/suite.hpp"

namespace tilery::bench {

/// The cost of a tiny launch, of an empty one across all cores, and of each core's part in that.
void measure_launches(Suite& suite);

/// The time to compile the founding kernel, from fresh copies of this program.
void measure_compilation(Suite& suite);

/// What such a copy does, when it is started with this one argument.
inline constexpr const char* first_call_flag = "--time-first-call";
int time_first_call();

/// Two cores against one, and two processes against one.
void measure_scaling(Suite& suite);

/// How much the process grows over many launches.
void measure_memory(Suite& suite);

/// These run the cases in the folder of workloads, if it is there.
void measure_super_kernels(Suite& suite);
void measure_profiler(Suite& suite);
void measure_checked_mode(Suite& suite);
void measure_tuning(Suite& suite);

}  // namespace tilery::bench
