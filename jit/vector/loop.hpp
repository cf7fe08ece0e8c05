// What a back end compiles: two nested loops around straight-line code, with lanes along the inner one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "jit/step/target.hpp"
#include "jit/vector/lane_calls.hpp"
#include "jit/vector/node.hpp"
#include "jit/vector/program.hpp"

namespace tilery::detail::lanes {

/// Where a stream lies in one run. The strides are in bytes.
struct Cursor {
  std::uintptr_t address;
  std::int64_t outer_stride, inner_stride;
};

struct Loop {
  /// In three sections: invariants, which include all constants; values that change with the outer loop only; and the
  /// body. A `reduce` writes one word for each outer step.
  std::vector<Node> nodes;
  int outer_begin = 0;
  int body_begin = 0;
  std::vector<Stride> inner_strides;  ///< One for each stream.
  bool overwrites_inputs = false;     ///< A store may change what a load reads.
  int usual_inner_count = 0;          ///< Most runs have this one, if it is not 0.
  /// Streams of adjacent words that each outer step loads and stores in the same place. No other stream touches them.
  std::vector<int> carried_streams{};

  [[nodiscard]] int size() const { return static_cast<int>(nodes.size()); }

  /// For each node, the last one that takes it as an argument, or `none`.
  [[nodiscard]] std::vector<int> last_uses() const;

  /// Whether the body may run twice on a lane, if its reductions leave the lane out the second time.
  [[nodiscard]] bool can_repeat_lanes() const;

  /// The end of the section that holds `node`.
  [[nodiscard]] int section_end(int node) const {
    return node < outer_begin ? outer_begin : (node < body_begin ? body_begin : size());
  }
};

class CompiledLoop {
 public:
  virtual ~CompiledLoop() = default;

  /// Both counts lie in [1, 2^31). It may change the cursors.
  [[nodiscard]] virtual Fault run(Cursor* cursors, std::int64_t outer_count, std::int64_t inner_count) const = 0;

  [[nodiscard]] virtual std::vector<MachineCode> machine_code() const { return {}; }
};

/// Orders what `effects` need so that few values are live at once, and hoists what it can. The effects keep their
/// order, and each comes before any work that only later ones need.
[[nodiscard]] Loop order_loop(const LaneGraph& graph, const std::vector<int>& effects,
                              std::vector<Stride> inner_strides, const std::vector<bool>& varies_along_outer);

}  // namespace tilery::detail::lanes
