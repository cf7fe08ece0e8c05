#include "runtime/verify/walker.hpp"

#include <set>
#include <utility>

#include "dsl/structure.hpp"
#include "jit/support/text.hpp"
#include "runtime/source/tracing.hpp"

namespace tilery::detail {
namespace {

void collect_reads(const Node& node, std::vector<ValueId>& reads) {
  for (const ValueId input : node.inputs()) reads.push_back(input);
  for (const Block& block : node.blocks) {
    for (const Node& inner : block.nodes) collect_reads(inner, reads);
    reads.insert(reads.end(), block.tensor_yields.begin(), block.tensor_yields.end());
  }
}

}  // namespace

Walker::Walker(const Graph& graph, std::size_t planes)
    : graph_(graph), integers_(graph.exprs), planes_(planes, Plane(graph)) {
  for (const Value& value : graph.values) never_changes_.push_back(!value.is_memory);
  for (const Parameter& parameter : graph.parameters) {
    if (parameter.role == Role::scalar || is_stored_to(parameter.role)) continue;
    never_changes_[static_cast<std::size_t>(parameter.value)] = true;
  }
  plan_deaths(graph.body);
}

void Walker::plan_deaths(const Block& block) {
  std::set<ValueId> unread;
  for (const Node& node : block.nodes) {
    unread.insert(node.results.begin(), node.results.end());
    for (const Block& inner : node.blocks) plan_deaths(inner);
  }
  for (const ValueId yielded : block.tensor_yields) unread.erase(yielded);
  for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
    std::vector<ValueId> touched = node->results;
    collect_reads(*node, touched);
    for (const ValueId value : touched) {
      if (unread.erase(value) != 0) deaths_[&*node].push_back(value);
    }
  }
}

void Walker::bind(ArgumentSpan args) {
  integers_.bind(graph_, args);
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!args[i].array) continue;
    for (Plane& plane : planes_) plane.set(graph_.parameters[i].value, args[i].array);
  }
}

void Walker::run(const Block& block) {
  for (const Node& node : block.nodes) {
    execute(node);
    const auto dying = deaths_.find(&node);
    if (dying == deaths_.end()) continue;
    for (const ValueId value : dying->second) {
      for (Plane& plane : planes_) plane.set(value, std::nullopt);
    }
  }
}

void Walker::execute(const Node& node) {
  if (node.is(check_op)) return run_check(node);
  if (node.is(window_op)) return run_window(node);
  if (node.is(store_op)) return run_store(node);
  if (node.is(loop_op)) return run_loop(node);
  if (node.is(cond_op)) return run_cond(node);
  if (node.is(item_op)) return integers_.set(node.symbols[0], item(node));
  if (node.blocks.empty()) return run_primitive(node);

  const std::string_view outer = std::exchange(callee_, callee_.empty() ? node.op->name : callee_);
  run(node.blocks[0]);
  assign(node.results, node.blocks[0].tensor_yields, {}, {}, node.where);
  callee_ = outer;
}

void Walker::run_primitive(const Node& node) {
  try {
    naming_errors(node.op->name, [&] { compute(node); });
  } catch (const Error& error) {
    throw Error(error.kind(), node.where, "{}{}{}", callee_, callee_.empty() ? "" : ": ", error.what());
  }
}

void Walker::run_check(const Node& node) {
  const OpCall check = call(node);
  if (check.extent("condition") != 0) return;
  std::vector<std::string> texts;
  for (const std::int64_t value : check.extents("values")) texts.push_back(to_text(value));
  throw Error(node.where, "{}", fill_in(node.get<std::string>("message"), texts));
}

void Walker::run_window(const Node& node) {
  for (std::size_t i = 0; i < planes_.size(); ++i) {
    const Array box = call(node, i).box();
    planes_[i].set(node.results[0], never_changes_[static_cast<std::size_t>(node.tensor("x"))] ? box : copy_of(box));
  }
}

void Walker::run_store(const Node& node) {
  for (std::size_t i = 0; i < planes_.size(); ++i) copy_into(call(node, i).box(), planes_[i][node.tensor("value")]);
  stored(node);
}

void Walker::run_loop(const Node& node) {
  const Block& body = node.blocks[0];
  const std::span<const Expr> carried_ints = std::span(body.int_parameters).subspan(1);
  const std::int64_t trips = call(node).extent("trips");
  assign(body.tensor_parameters, node.get<std::vector<ValueId>>("tensors"), carried_ints,
         valid_extents(node.get<Extents>("ints")), node.where);
  for (std::int64_t trip = 0; trip < trips; ++trip) {
    integers_.set(body.int_parameters[0], trip);
    loops_.push_back({&node, call(node).extent("index"), trip == trips - 1});
    run(body);
    loops_.pop_back();
    assign(body.tensor_parameters, body.tensor_yields, carried_ints, body.int_yields, node.where);
  }
  assign(node.results, body.tensor_parameters, node.symbols, carried_ints, node.where);
}

void Walker::run_cond(const Node& node) {
  const Block& branch = node.blocks[call(node).extent("predicate") != 0 ? 0 : 1];
  run(branch);
  assign(node.results, branch.tensor_yields, node.symbols, branch.int_yields, node.where);
}

void Walker::assign(std::span<const ValueId> tensors, std::span<const ValueId> tensor_sources,
                    std::span<const Expr> ints, std::span<const Expr> int_sources, Location where) {
  for (Plane& plane : planes_) {
    std::vector<Array> arrays;
    for (const ValueId source : tensor_sources) arrays.push_back(plane[source]);
    for (std::size_t i = 0; i < tensors.size(); ++i) plane.set(tensors[i], arrays[i]);
  }
  integers_.assign(ints, int_sources, where);
}

}  // namespace tilery::detail
