#include "jit/explain/explain.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "jit/explain/condition_text.hpp"
#include "jit/passes/parallel_loops.hpp"

namespace tilery::detail {
namespace {

std::string counted(std::size_t count, std::string_view noun) {
  return message("{} {}{}", count, noun, count == 1 ? "" : "s");
}

class Explainer {
 public:
  explicit Explainer(const Plan& plan) : plan_(plan), graph_(*plan.graph) {}

  std::string run() {
    line(0, message("kernel {}, on {}", graph_.name, plan_.options.target->name()));
    constexpr std::array<std::string_view, 5> roles = {"input", "output", "inout", "constant", "scalar"};
    for (const Parameter& parameter : graph_.parameters) {
      line(1, message("{} {}", roles[static_cast<std::size_t>(parameter.role)],
                      parameter.role == Role::scalar ? parameter.name : graph_.describe(parameter.value)));
    }
    for (const View& result : plan_.results()) line(1, "returns " + describe(result));
    std::size_t regions = 0;
    for (const Statement& statement : plan_.body) {
      if (is_region(statement)) line(0, message("region {}", ++regions));
      print(statement, 1);
    }
    line(0, message("local memory: {} bytes a core, and {}", plan_.local_bytes,
                    counted(plan_.workspace_count, "workspace")));
    line(0, message("{}, {}", counted(regions, "region"), counted(plan_.steps.size(), "step")));
    return text_;
  }

 private:
  void line(int depth, const std::string& content) {
    text_.append(2 * std::size_t(depth), ' ').append(content) += '\n';
  }

  [[nodiscard]] std::string describe(const View& view) const {
    Extents extents;
    for (const View::Dim& dim : view.dims) {
      if (!graph_.exprs.is(dim.stride, 0)) extents.push_back(graph_.extent(dim.extent));
    }
    const std::string name = view.buffer == BufferId::none ? "index" : plan_[view.buffer].name;
    return message("{} {}{}", name, view.dtype, graph_.describe(extents));
  }

  void print(const Statements& statements, int depth) {
    for (const Statement& statement : statements) print(statement, depth);
  }

  void print(const Statement& statement, int depth) {
    std::visit([&](const auto& kind) { this->print_one(kind, depth); },
               static_cast<const Statement::variant&>(statement));
  }

  void print_one(const Check& /*check*/, int /*depth*/) {}
  void print_one(const Assign& /*assign*/, int /*depth*/) {}

  void print_one(const Allocate& allocate, int depth) {
    const Buffer& buffer = plan_[allocate.buffer];
    const std::string bytes =
        buffer.max_bytes != no_bound ? to_text(buffer.max_bytes) : graph_.exprs.text(allocate.bytes, 3);
    const std::string_view place = buffer.kind == Buffer::Kind::local ? "local memory at" : "workspace";
    line(depth, message("{}: {} bytes in {} {}", buffer.name, bytes, place, buffer.place));
  }

  void print_one(const Item& item, int depth) {
    line(depth, message("{} = {}", graph_.exprs.text(item.symbol), describe(item.view)));
  }

  void print_one(const RunStep& run, int depth) {
    const Step& step = plan_.steps[run.step];
    line(depth, message("step {}, {}  ({})", run.step, name_of(plan_, step), step.where));
    std::string reads, writes;
    for (const Access& operand : step.operands) {
      std::string& list = operand.use == Use::read ? reads : writes;
      list.append(list.empty() ? "" : ", ").append(describe(operand.view));
    }
    line(depth + 1, message("{} -> {}", reads.empty() ? "nothing" : reads, writes));
    if (const std::string details = step.body->describe(); !details.empty()) line(depth + 1, details);
    const Context& context = graph_.contexts[step.context];
    if (step.kind == Step::Kind::matmul && !context.cube_tile.empty()) {
      line(depth + 1, message("cube tile shapes {}", context.cube_tile));
    }
    if (step.kind == Step::Kind::vector && !context.vec_tile.empty()) {
      line(depth + 1, message("vec tile shapes {}", context.vec_tile));
    }
    if (plan_.tiles.contains(run.step)) line(depth + 1, message("tuned to {}", plan_.tiles.at(run.step)));
    if (plan_.options.super_kernels) print_scope_edges(step, depth + 1);
  }

  void print_scope_edges(const Step& step, int depth) {
    std::map<std::string, std::string> ops_by_scope;
    for (const Node* node : step.from_other_scopes) {
      std::string& ops = ops_by_scope[graph_.contexts[node->context].super_kernel];
      ops.append(ops.empty() ? "" : ", ").append(node->op->name);
    }
    for (const auto& [scope, ops] : ops_by_scope) {
      line(depth, message("fused across the edge of a scope: {} from {}", ops, scope.empty() ? "outside" : scope));
    }
  }

  void print_one(const LoopNest& nest, int depth) {
    for (const Node* loop : nest.loops) {
      const auto& unroll = loop->get<std::vector<std::int64_t>>("unroll");
      line(depth, message("{} loop {}: {} trips{}  ({})",
                          loop != nest.loops[0] ? "with"
                          : nest.is_parallel    ? "parallel"
                                                : "serial",
                          graph_.exprs.text(loop->blocks[0].int_parameters[0]),
                          graph_.exprs.text(loop->get<Extent>("trips").valid, 4),
                          unroll.empty() ? "" : ", unroll " + to_text(unroll), loop->where));
    }
    if (!nest.is_parallel) line(depth + 1, "serial because " + why_serial(graph_, proofs_, *nest.loops[0]));
    if (nest.batch) line(depth + 1, describe_batch(nest));
    print(nest.body, depth + 1);
  }

  [[nodiscard]] std::string describe_batch(const LoopNest& nest) const {
    const Batch& batch = *nest.batch;
    const std::string_view limit = batch.steady.empty() ? "" : ", as far as their extents and checks agree";
    if (!nest.is_parallel) return message("one step runs its iterations in order{}", limit);
    if (batch.takes_all) return message("one step runs all iterations as a batch{}", limit);
    const std::optional<std::int64_t> size = graph_.exprs.as_constant(batch.size);
    return message("each step runs a batch of {} iterations{}", size ? to_text(*size) : "several", limit);
  }

  void print_one(const Choice& choice, int depth) {
    line(depth, message("if {}  ({})", condition_text(graph_.exprs, choice.node->get<Extent>("predicate").valid),
                        choice.node->where));
    print(choice.when_true, depth + 1);
    if (!choice.when_false.empty()) line(depth, "else");
    print(choice.when_false, depth + 1);
  }

  void print_one(const Overlap& overlap, int depth) {
    line(depth, message("super kernel {}, {}", overlap.name,
                        overlap.is_concurrent ? "side by side" : "in order, as there is little to overlap"));
    print(overlap.body, depth + 1);
    if (!overlap.split_because.empty())
      line(depth, message("{} is split here: {}", overlap.name, overlap.split_because));
  }

  const Plan& plan_;
  const Graph& graph_;
  ExprPool proofs_ = graph_.exprs;  ///< A proof adds expressions, and other threads may be reading the plan's own.
  std::string text_;
};

}  // namespace

std::string explain(const Plan& plan) { return Explainer(plan).run(); }

}  // namespace tilery::detail
