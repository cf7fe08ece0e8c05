#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph.hpp"

namespace tilery::detail {

/// A box of a tensor, with an entry for each of its dims.
struct Box {
  std::vector<Expr> offsets{};
  Extents extents{};
  std::vector<std::int64_t> dropped{};  ///< The dims that an index removed, in order.

  [[nodiscard]] bool keeps(std::size_t dim) const;
  [[nodiscard]] Extents kept_extents() const;
};

/// The box of a `window` or `store` node.
[[nodiscard]] Box box_of(const Node& node);

/// Adds nodes to a graph. It knows blocks, values and expressions, but nothing of C++ variables.
class Builder {
 public:
  explicit Builder(Graph& target) : graph(target), exprs(target.exprs) { open_block(false); }

  /// Nodes go to the innermost open block. One that `may_not_run` is the body of a loop or branch.
  void open_block(bool may_not_run);
  Block close_block();
  /// Opens a block again, to add to its end.
  void reopen_block(Block block);
  [[nodiscard]] Block& block() { return open_.back().block; }

  /// Appends a node as it is, but for its context.
  void append(Node node);
  /// Infers the results of a primitive op and appends it. `args` match the op's parameters.
  std::vector<ValueId> apply(const OpSignature& op, std::vector<Argument> args, Location where);

  [[nodiscard]] Box whole(ValueId x);
  ValueId empty(Extents shape, DType dtype, Location where);
  ValueId window(ValueId x, const Box& box, Location where);
  /// Converts `value` to the dtype of `x`, and checks that it broadcasts to the box.
  void store(ValueId x, const Box& box, const Argument& value, Location where);
  Expr item(ValueId x, Location where);

  /// Makes `condition` an error if false. One that is known to fail throws now, unless its block may never run.
  void require(Expr condition, Location where, const std::string& pattern, const std::vector<Expr>& values = {});
  [[noreturn]] void fail(Location where, const std::string& text, Error::Kind kind = Error::Kind::general) const;

  /// Runs `compute`, and adds the user's line to an overflow among constants.
  template <class Compute>
  auto located(Location where, Compute compute) {
    try {
      return compute();
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::overflow && error.where().file == nullptr)
        fail(where, error.cause(), error.kind());
      throw;
    }
  }

  Graph& graph;
  ExprPool& exprs;
  Context context{};  ///< Given to each node that is appended.

  /// While the body of a library op is traced: the user's call, which its nodes and errors name in place of their own.
  Location call_site{};
  std::string_view callee{};

 private:
  struct OpenBlock {
    Block block{};
    bool may_not_run = false;
    std::set<Expr> checked{};
  };
  std::vector<OpenBlock> open_;
};

}  // namespace tilery::detail
