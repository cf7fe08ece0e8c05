#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/source/kernel_source.hpp"
#include "runtime/verify/mismatch.hpp"

namespace tilery::detail {

struct ProbeGolden {
  Array array;
  Tolerance tolerance;
};
using ProbeGoldens = std::map<std::string, ProbeGolden>;

/// What `Kernel::set_verify_golden_data` and `Kernel::set_probe_golden` were given.
struct Goldens {
  std::vector<std::optional<Array>> arrays{};  ///< For the arguments, and then for the returned tensors.
  Tolerance tolerance{};
  ProbeGoldens probes{};
};

/// A launch that has finished.
struct Outcome {
  const Graph& graph;
  ArgumentSpan before;  ///< The arguments as they were.
  ArgumentSpan after;
  std::span<const Array> returned;

  /// The number of arguments and returned tensors. The functions below count them in that order.
  [[nodiscard]] std::size_t size() const { return after.size() + returned.size(); }
  [[nodiscard]] bool is_output(std::size_t position) const;
  [[nodiscard]] const Array& operator[](std::size_t position) const;
  [[nodiscard]] std::string title(std::size_t position) const;
};

/// The arguments and returned tensors that differ from their goldens.
[[nodiscard]] std::vector<Mismatch> compare_with_goldens(const Goldens& goldens, const Outcome& outcome);

}  // namespace tilery::detail
