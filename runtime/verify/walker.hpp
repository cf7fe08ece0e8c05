#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/source/kernel_source.hpp"
#include "runtime/verify/op_call.hpp"

namespace tilery::detail {

/// The iteration that a loop is in.
struct LoopPosition {
  const Node* loop;
  std::int64_t index;  ///< As the user's body sees it.
  bool is_last;
};

/// Runs the structure of a graph in order: loops, branches, checks, windows and stores. What a primitive op computes is
/// left to a subclass, which may keep several arrays for each tensor, one in each plane.
class Walker {
 public:
  Walker(const Graph& graph, std::size_t planes);
  Walker(const Walker&) = delete;
  Walker& operator=(const Walker&) = delete;
  virtual ~Walker() = default;

 protected:
  /// Gives the scalars and dynamic extents their values, and puts the arrays in every plane.
  void bind(ArgumentSpan args);
  void run(const Block& block);

  /// Sets the results of a primitive op or of `empty` in every plane. An `Error` gets the op's name and line.
  virtual void compute(const Node& node) = 0;
  virtual std::int64_t item(const Node& node) = 0;
  /// Follows each store.
  virtual void stored(const Node& /*store*/) {}

  [[nodiscard]] OpCall call(const Node& node, std::size_t plane = 0) {
    return {graph_, node, integers_, planes_[plane]};
  }

  const Graph& graph_;
  Integers integers_;
  std::vector<Plane> planes_;
  std::vector<LoopPosition> loops_;  ///< Outermost first.

 private:
  void plan_deaths(const Block& block);
  void execute(const Node& node);
  void run_primitive(const Node& node);
  void run_check(const Node& node);
  void run_window(const Node& node);
  void run_store(const Node& node);
  void run_loop(const Node& node);
  void run_cond(const Node& node);
  /// Assigns all at once, so that a swap works.
  void assign(std::span<const ValueId> tensors, std::span<const ValueId> tensor_sources, std::span<const Expr> ints,
              std::span<const Expr> int_sources, Location where);

  std::unordered_map<const Node*, std::vector<ValueId>> deaths_;  ///< The values that a node is the last to read.
  std::vector<bool> never_changes_;
  std::string_view callee_;  ///< The library op whose body is running.
};

}  // namespace tilery::detail
