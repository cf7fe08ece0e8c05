// Finds trees of ops in a graph, and puts DSL code in their place. patterns.cpp shows how a rewrite is written.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dsl/graph.hpp"
#include "dsl/tensor.hpp"
#include "jit/passes/graph_index.hpp"

namespace tilery::detail::patterns {

/// What a pattern has matched so far.
struct Match {
  const GraphIndex* index;
  const Block* block;  ///< All of `nodes` lie in it.
  std::vector<const Node*> nodes{};
  std::map<std::string, Argument> captures{};

  [[nodiscard]] const Graph& graph() const;
  [[nodiscard]] bool has(const std::string& name) const { return captures.contains(name); }
  [[nodiscard]] Value value(const std::string& name) const { return graph()[std::get<ValueId>(captures.at(name))]; }
  /// The node that makes a tensor, or null. It stays in the graph.
  [[nodiscard]] const Node* producer(const Argument& argument) const;
  /// Adds that node to the match, if it lies in the block and its result has no other use. Otherwise null.
  const Node* take(const Argument& argument);
  /// For the replacement, which runs in a trace.
  [[nodiscard]] Tensor tensor(const std::string& name) const;
};

/// Tests one argument of a node. After a failure the match is in no defined state. Copies share their parts.
class Pattern {
 public:
  using Test = std::function<bool(Match&, const Argument&)>;
  explicit Pattern(Test test) : test_(std::make_shared<const Test>(std::move(test))) {}
  bool operator()(Match& match, const Argument& argument) const { return (*test_)(match, argument); }

 private:
  std::shared_ptr<const Test> test_;
};

[[nodiscard]] Pattern anything();
[[nodiscard]] Pattern equal_to(Argument expected);
/// A part of a `constant` parameter.
[[nodiscard]] Pattern a_constant();
/// Remembers what `pattern` matches. A name that recurs must stand for the same thing each time.
[[nodiscard]] Pattern capture(std::string name, Pattern pattern = anything());
[[nodiscard]] Pattern either(Pattern first, Pattern second);
/// The result of that op, with no other use. An optional argument that is not listed must have its default.
[[nodiscard]] Pattern result_of(const OpSignature& op, std::map<std::string_view, Pattern> arguments);
/// The result of an op with the operands `a` and `b`, in either order.
[[nodiscard]] Pattern commuted(const OpSignature& op, const Pattern& a, const Pattern& b);

struct Rewrite {
  Pattern pattern;
  bool (*applies)(const Match&);  ///< The rules on shapes and dtypes.
  /// Gives the same dtype and extents as the root of the pattern. If it throws an `Error`, the match is left alone.
  Tensor (*replacement)(const Match&);
};

[[nodiscard]] Graph apply_rewrite(Graph graph, const Rewrite& rewrite);

}  // namespace tilery::detail::patterns
