#include "runtime/verify/goldens.hpp"

#include "runtime/verify/writers.hpp"

namespace tilery::detail {

std::string tensor_title(const Graph& graph, std::size_t position) {
  const std::size_t arguments = graph.parameters.size();
  return position < arguments ? graph.parameters[position].name : message("result {}", position - arguments);
}

void verify_goldens(const Goldens& goldens, const Graph& graph, ArgumentSpan args, std::span<const Array> returned) {
  if (goldens.arrays.size() > args.size() + returned.size()) {
    throw Error("kernel {} has {} goldens, but only {} arguments and {} results", graph.name, goldens.arrays.size(),
                args.size(), returned.size());
  }
  std::string report;
  for (std::size_t i = 0; i < goldens.arrays.size(); ++i) {
    if (!goldens.arrays[i]) continue;
    const std::string name = tensor_title(graph, i);
    if (i < args.size() && !args[i].array)
      throw Error("kernel {}: the scalar {} cannot have a golden", graph.name, name);
    const Array& got = i < args.size() ? *args[i].array : returned[i - args.size()];
    if (std::optional<Mismatch> mismatch = find_mismatch(name, got, *goldens.arrays[i], goldens.tolerance)) {
      add_writers(*mismatch, graph, args, i);
      report += "\n" + to_text(*mismatch);
    }
  }
  if (!report.empty()) throw Error("kernel {} does not match its goldens{}", graph.name, report);
}

}  // namespace tilery::detail
