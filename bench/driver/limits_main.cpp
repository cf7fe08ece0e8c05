// `measure_limits CORES BYTES` prints, as JSON, the FMA peak in FLOP/s and the bandwidths in B/s at that footprint.

#include <cstdio>
#include <cstdlib>

#include "bench/support/limits.hpp"
#include "runtime/io/json_text.hpp"

int main(int argc, char** argv) {
  using namespace tilery;
  const int cores = argc == 3 ? std::atoi(argv[1]) : 0;
  if (cores < 1) {
    std::fputs("usage: measure_limits CORES BYTES\n", stderr);
    return 2;
  }
  const std::size_t bytes = std::strtoull(argv[2], nullptr, 10);
  std::vector<bench::Contender> limits;
  if (const auto peak = bench::fma_peak(cores)) limits.push_back(*peak);
  if (bytes > 0)
    limits.insert(limits.end(), {bench::read_bandwidth(bytes, cores), bench::copy_bandwidth(bytes, cores)});
  const bench::Race race(limits, 0.05);
  detail::JsonMembers rates;
  for (const std::string& name : race.names()) rates.add(name, detail::json_float(race.rate(name).median));
  std::puts(rates.on_one_line().c_str());
}
