// `describe_machine` prints the CPU and the back end that the benchmarks run on.

#include <cstdio>

#include "bench/support/suite.hpp"

int main() { std::puts(tilery::bench::describe_machine().c_str()); }
