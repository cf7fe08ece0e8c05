#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graph.hpp"

namespace tilery::detail {

/// Keeps the arithmetic on steps far from overflow.
inline constexpr std::int64_t max_slice_step = std::int64_t{1} << 40;

/// A box of a tensor, with an entry for each of its dims.
struct Box {
  std::vector<Expr> offsets{};
  Extents extents{};
  std::vector<std::int64_t> dropped{};  ///< The dims that an index removed, in order.
  std::vector<std::int64_t> steps{};    ///< The distances between its elements. Empty if all are 1.
  std::uint8_t single_dims = 0;         ///< A bit for each dim in which a slice asked for exactly one element.

  [[nodiscard]] bool keeps(std::size_t dim) const;
  [[nodiscard]] Extents kept_extents() const;
  [[nodiscard]] std::int64_t step(std::size_t dim) const { return steps.empty() ? 1 : steps[dim]; }
  /// How far it reaches beyond its offset. Not positive if it is empty in that dim.
  [[nodiscard]] Expr span(ExprPool& exprs, std::size_t dim) const;
};

/// What a `Tensor` stands for: a box of memory or of a value.
struct Window {
  ValueId base = ValueId::none;
  Box box{};
  Location where{};  ///< The line that made it.
};

/// A tensor or an integer that goes into or out of a loop or branch.
using Carried = std::variant<Window, Expr>;

/// A loop's range, and the fields of `LoopOptions`.
struct LoopHead {
  Expr start, stop, step;
  std::string name;
  std::vector<std::int64_t> unroll;
  bool parallel;
  Location where;
};

/// A loop that has begun and not ended.
struct OpenLoop {
  std::string name;
  Location where;
  Expr counter, index, trips, stop, step;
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
  [[nodiscard]] Block& block() { return open_.back().block; }

  /// Opens a loop's body, and gives what `firsts` have become at the start of an iteration. `loops` has the index.
  std::vector<Carried> begin_loop(const LoopHead& head, const std::vector<Carried>& firsts);
  /// Takes the values for the next iteration, and gives those after the last. Reports call the iteration by
  /// `shown_index`, if that is given.
  std::vector<Carried> end_loop(const std::vector<Carried>& nexts, Expr shown_index = Expr::none);

  /// Opens the first branch. The second must be begun too, even if it stays empty.
  void begin_cond(Expr predicate, Location where);
  void begin_else();
  /// Gives the values of the branch that ran. Each window is read at the end of its branch.
  std::vector<Carried> end_cond(const std::vector<Carried>& when_true, const std::vector<Carried>& when_false);

  /// Drops the innermost loop or branch that has not ended, with all that is in it.
  void abandon() { close_begun(); }

  /// Appends a node as it is, but for its context.
  void append(Node node);
  /// Infers the results of a primitive op and appends it. `args` match the op's parameters.
  std::vector<ValueId> apply(const OpSignature& op, std::vector<Argument> args, Location where);

  [[nodiscard]] Box whole(ValueId x);
  ValueId empty(Extents shape, DType dtype, Location where);
  ValueId window(ValueId x, const Box& box, Location where);
  /// What `source` holds at this point of the program.
  ValueId read(const Window& source, Location where);
  /// Converts `value` to the dtype of `x`, and checks that it broadcasts to the box.
  void store(ValueId x, const Box& box, const Argument& value, Location where);
  Expr item(ValueId x, Location where);

  /// Makes `condition` an error if false. One that is known to fail throws now, unless its block may never run.
  void require(Expr condition, Location where, const std::string& pattern, const std::vector<Expr>& values = {});
  [[noreturn]] void fail(Location where, const std::string& text, Error::Kind kind = Error::Kind::general) const;
  /// Adds to the graph's warnings, unless the line has one or lies in a library op.
  void warn(Location where, std::string text);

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
  Context context{};                  ///< Given to each node that is appended.
  std::vector<OpenLoop> loops{};      ///< Outermost first.
  bool keeps_loops_in_order = false;  ///< Whether to ignore `parallel`.

  /// While the body of a library op is traced: the user's call, which its nodes and errors name in place of their own.
  Location call_site{};
  std::string_view callee{};

 private:
  struct OpenBlock {
    Block block{};
    bool may_not_run = false;
    std::set<Expr> checked{};
  };

  /// A loop or branch whose last block is open.
  struct Begun {
    Node node;
    Context outer;
    std::vector<Carried> firsts{};
  };

  Node close_begun();

  std::vector<OpenBlock> open_;
  std::vector<Begun> begun_;
};

}  // namespace tilery::detail
