// What is done with the recorded hits of probes.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/verify/goldens.hpp"

namespace tilery::detail {

struct ProbeHit;

/// The names of the graph's probes, each with whether it prints.
[[nodiscard]] std::map<std::string, bool> probes_in(const Graph& graph);

/// The whole tensor of each name. Where no tile lies it holds NaN, or 0 in an integer dtype.
[[nodiscard]] std::map<std::string, Array> assemble_probes(std::span<const ProbeHit> hits);

/// The probes that differ from their goldens, in the order in which they first went wrong.
[[nodiscard]] std::vector<Mismatch> find_departures(std::span<const ProbeHit> hits, const ProbeGoldens& goldens);

/// Prints the hits of the probes that ask for it.
void print_probes(std::span<const ProbeHit> hits);

}  // namespace tilery::detail
