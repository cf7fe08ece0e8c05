// A kernel after fusion: loops around steps that read and write strided memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "dsl/graph.hpp"
#include "jit/plan/view.hpp"
#include "jit/step/compile_options.hpp"
#include "jit/step/core.hpp"
#include "jit/step/peak_loop.hpp"
#include "jit/step/tensor_ref.hpp"
#include "jit/step/tuned_tiles.hpp"

namespace tilery::detail {

class ConstantMemory;
struct VectorWork;

struct Buffer {
  enum class Kind : std::uint8_t {
    argument,   ///< `place` counts the parameters, and then the returned tensors.
    literal,    ///< The plan holds its i64 elements.
    local,      ///< At the offset `place` in a core's local memory.
    workspace,  ///< In the block number `place`, which grows on demand.
  };

  std::string name;
  Kind kind = Kind::workspace;
  std::int64_t place = 0;
  std::int64_t max_bytes = no_bound;
  bool is_constant = false;
  std::vector<std::int64_t> literal{};
};

/// `data + bytes`, also where `data` is the integer of a view without a buffer.
inline std::byte* displaced(std::byte* data, std::int64_t bytes) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(data) + static_cast<std::uintptr_t>(bytes));
}

/// The compiled part of a step. Safe to run from many threads at once.
class StepBody {
 public:
  virtual ~StepBody() = default;

  /// `constant` is that of `Step::constant`, or null.
  virtual void run(std::span<const TensorRef> operands, ConstantMemory* constant, Core& core) const = 0;
  /// Packs the constant as `run` would for an operand with these last two strides.
  virtual void pack(ConstantMemory& /*constant*/, std::int64_t /*k_stride*/, std::int64_t /*n_stride*/,
                    Core& /*core*/) const {}
  [[nodiscard]] virtual std::string describe() const { return ""; }
  [[nodiscard]] virtual std::vector<MachineCode> machine_code() const { return {}; }
};

enum class Use : std::uint8_t { read, write, update };

struct Access {
  View view;
  Use use = Use::read;  ///< A `write` sets every element, and an `update` some of them.
};

/// An operand of which a step touches only the elements that an index picks.
struct Picking {
  int table, index;  ///< Places among the step's operands.
  int picked;        ///< The operand that has an element for each pick.
  int touches = 1;   ///< 2 if a picked element is both read and written.
};

/// The floating-point operations that a vector step does for each element of one of its operands.
struct Arithmetic {
  int operand;
  int per_element;
};

struct Step {
  enum class Kind : std::uint8_t { vector, matmul, routine };

  Kind kind = Kind::vector;
  std::vector<std::string_view> ops{};  ///< The names of the ops that were fused into it.
  Location where{};
  int context = 0;                     ///< In `Graph::contexts`.
  std::vector<Access> operands{};      ///< Those of a matmul start with `a` [..., m, k] and `b` [..., k, n].
  BufferId constant = BufferId::none;  ///< The constant that a matmul's `b` lies in.
  std::shared_ptr<const StepBody> body{};
  std::shared_ptr<VectorWork> work{};            ///< What a vector step has in place of a body, until lowering ends.
  std::vector<Arithmetic> arithmetic{};          ///< Of a vector step, for the profiler.
  std::optional<PeakLoop> peak{};                ///< Of a matmul step, likewise.
  double values_per_element = 1;                 ///< Of its `a`, which may hold blocks.
  std::optional<Picking> picking{};              ///< Of a gather or scatter, likewise.
  std::vector<const Node*> from_other_scopes{};  ///< Ops that were fused into it across the edge of a super kernel.
  const Node* effect = nullptr;                  ///< Its op, if that has an effect.
};

struct Statement;
using Statements = std::vector<Statement>;

/// Gives a buffer its memory, whose contents are undefined.
struct Allocate {
  BufferId buffer;
  Expr bytes;
  Location where;
};

/// A `check` node.
struct Check {
  const Node* node;
};

/// Reads an integer from the one element of a view.
struct Item {
  View view;
  Expr symbol;
  Location where;
};

/// Sets symbols, all at once.
struct Assign {
  std::vector<Expr> symbols;
  std::vector<Expr> values;
  Location where;
};

struct RunStep {
  int step;  ///< In `Plan::steps`.
};

/// How the body of a loop runs `count` consecutive iterations at once, with the counter at the first of them.
struct Batch {
  /// A symbol for what each iteration adds to an integer.
  struct Slope {
    Expr of, symbol;
  };

  Expr count = Expr::none;
  /// The iterations of one task. It is computed with all `counters` at 0, and all `inner_counts` at 1.
  Expr size = Expr::none;
  std::vector<Expr> counters{}, inner_counts{};
  bool takes_all = false;      ///< The body is one step, so it may take the whole loop and share that out itself.
  std::vector<Expr> steady{};  ///< The first and the last iteration of a batch must agree on each of these.
  std::vector<Slope> slopes{};
};

/// One `loop` node, or several nested parallel ones as one range in row-major order.
struct LoopNest {
  std::vector<const Node*> loops;
  bool is_parallel;
  Statements body;
  std::optional<Batch> batch{};  ///< Only of a single loop.
};

/// A `cond` node.
struct Choice {
  const Node* node;
  Statements when_true, when_false;
  std::shared_ptr<const Node> own_node{};  ///< Holds `node` if it is not in the graph, but the compiler's.
};

/// Statements that wait only for those that they depend on. In the order given they may also run one by one.
struct Overlap {
  std::string name;
  Statements body;
  std::vector<std::vector<int>> successors{};
  std::vector<int> predecessor_counts{};
  bool is_concurrent = false;   ///< Whether there is enough independent work to call other cores for.
  std::string split_because{};  ///< Why the scope goes on in another super kernel, if it does.
};

struct Statement : std::variant<Allocate, Check, Item, Assign, RunStep, LoopNest, Choice, Overlap> {
  using variant::variant;

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(this);
  }
  /// The lists of statements within it.
  [[nodiscard]] std::vector<const Statements*> bodies() const;
  [[nodiscard]] std::vector<Statements*> bodies();
};

/// A *region* is a statement of `body` that is or holds a step. All cores finish one before the next starts.
struct Plan {
  /// What the statements and views point into, and the owner of their expressions.
  std::unique_ptr<Graph> graph;
  CompileOptions options{};
  TunedTiles tiles{};
  std::vector<Buffer> buffers{};
  /// For each parameter and then each returned tensor. That of a scalar has no buffer, and its symbol as the offset.
  std::vector<View> arguments{};
  std::vector<Step> steps{};
  Statements body{};
  std::int64_t local_bytes = 0;
  int workspace_count = 0;

  [[nodiscard]] const Buffer& operator[](BufferId id) const { return buffers[static_cast<std::size_t>(id)]; }
  [[nodiscard]] std::span<const View> results() const { return std::span(arguments).subspan(graph->parameters.size()); }
};

/// The local memory that a plan may count on.
inline constexpr std::int64_t local_memory_budget = std::int64_t{4} << 20;

[[nodiscard]] bool is_region(const Statement& statement);

/// Whether it is or holds a step with an effect.
[[nodiscard]] bool has_effect(const Plan& plan, const Statement& statement);

/// Such as "matmul: matmul, add, gelu", with its label in front if it has one.
[[nodiscard]] std::string name_of(const Plan& plan, const Step& step);

/// The memory that a statement itself touches, without that of the statements in it.
[[nodiscard]] std::vector<Access> accesses_of(const Plan& plan, const Statement& statement);

/// Visits the statements and those within them, in the order of the text.
template <class Visit>
void for_each_statement(std::span<const Statement> statements, const Visit& visit) {
  for (const Statement& statement : statements) {
    visit(statement);
    for (const Statements* body : statement.bodies()) for_each_statement(*body, visit);
  }
}

}  // namespace tilery::detail
