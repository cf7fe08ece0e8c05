#pragma once

#include <string>
#include <utility>
#include <vector>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// Adds buffers and statements to a plan.
class PlanWriter {
 public:
  explicit PlanWriter(Plan& target) : plan(target), graph(*target.graph), exprs(graph.exprs), options(target.options) {}

  /// Collects the statements that `write` emits.
  template <class Write>
  Statements block(const Write& write) {
    open_.emplace_back();
    write();
    Statements closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

  void emit(Statement statement) { open_.back().push_back(std::move(statement)); }
  void emit(Step step);

  /// What tuning chose for the step that is emitted next.
  [[nodiscard]] StepTiles next_tiles() const;

  BufferId add_buffer(Buffer buffer);
  /// A buffer that can hold a tensor of this type, but has no memory yet.
  BufferId add_scratch(const Value& type);
  /// Gives `buffer` the memory for a row-major tensor of this type.
  View allocate(BufferId buffer, const Value& type);
  View allocate(const Value& type) { return allocate(add_scratch(type), type); }

  Plan& plan;
  Graph& graph;
  ExprPool& exprs;
  const CompileOptions& options;
  const Node* node = nullptr;  ///< The one being lowered. What has no op of its own, as a copy, takes its place.

 private:
  std::vector<Statements> open_;
};

}  // namespace tilery::detail
