#include "runtime/verify/goldens.hpp"

#include "runtime/source/tracing.hpp"
#include "runtime/verify/writers.hpp"

namespace tilery::detail {

bool Outcome::is_output(std::size_t position) const {
  return position >= after.size() || is_stored_to(graph.parameters[position].role);
}

const Array& Outcome::operator[](std::size_t position) const {
  return position < after.size() ? after[position].array.value() : returned[position - after.size()];
}

std::string Outcome::title(std::size_t position) const {
  return position < after.size() ? graph.parameters[position].name : message("result {}", position - after.size());
}

std::vector<Mismatch> compare_with_goldens(const Goldens& goldens, const Outcome& outcome) {
  const std::string& kernel = outcome.graph.name;
  if (goldens.arrays.size() > outcome.size()) {
    throw Error("kernel {} has {} goldens, but only {} arguments and {} results", kernel, goldens.arrays.size(),
                outcome.after.size(), outcome.returned.size());
  }
  std::vector<Mismatch> mismatches;
  for (std::size_t i = 0; i < goldens.arrays.size(); ++i) {
    if (!goldens.arrays[i]) continue;
    if (i < outcome.after.size() && !outcome.after[i].array) {
      throw Error("kernel {}: the scalar {} cannot have a golden", kernel, outcome.title(i));
    }
    if (auto mismatch = find_mismatch(outcome.title(i), outcome[i], *goldens.arrays[i], goldens.tolerance)) {
      add_writers(*mismatch, outcome.graph, outcome.before, i);
      mismatches.push_back(std::move(*mismatch));
    }
  }
  return mismatches;
}

}  // namespace tilery::detail
