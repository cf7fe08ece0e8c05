#include "jit/plan/dependencies.hpp"

#include <map>
#include <set>
#include <utility>

#include "jit/graph/symbol_search.hpp"
#include "jit/plan/box_index.hpp"

namespace tilery::detail {
namespace {

/// The integers that a statement itself needs.
std::vector<Expr> integers_read_by(const Plan& plan, const Statement& statement) {
  std::vector<Expr> read;
  const auto add_view = [&](const View& view) {
    read.push_back(view.offset);
    for (const View::Dim& dim : view.dims) read.insert(read.end(), {dim.extent, dim.stride});
  };
  if (const auto* allocate = statement.as<Allocate>()) read = {allocate->bytes};
  if (const auto* assign = statement.as<Assign>()) read = assign->values;
  if (const auto* item = statement.as<Item>()) add_view(item->view);
  if (const auto* choice = statement.as<Choice>()) read = {choice->node->get<Extent>("predicate").valid};
  if (const auto* check = statement.as<Check>()) {
    read = valid_extents(check->node->get<Extents>("values"));
    read.push_back(check->node->get<Extent>("condition").valid);
  }
  if (const auto* run = statement.as<RunStep>()) {
    for (const Access& operand : plan.steps[run->step].operands) add_view(operand.view);
  }
  if (const auto* nest = statement.as<LoopNest>()) {
    for (const Node* loop : nest->loops) {
      read.insert(read.end(), {loop->get<Extent>("trips").valid, loop->get<Extent>("index").valid});
    }
  }
  return read;
}

std::vector<Expr> symbols_set_by(const Statement& statement) {
  if (const auto* item = statement.as<Item>()) return {item->symbol};
  return statement.as<Assign>() != nullptr ? statement.as<Assign>()->symbols : std::vector<Expr>{};
}

class DependencyFinder {
 public:
  DependencyFinder(const Plan& plan, const Statements& statements) : plan_(plan), exprs_(plan.graph->exprs) {
    for_each_statement(statements, [&](const Statement& part) {
      for (const Expr symbol : symbols_set_by(part)) setters_[symbol] = -1;
    });
  }

  std::vector<int> add(const Statement& statement) {
    found_ = {last_check_};
    std::set<Expr> integers;
    for_each_statement({&statement, 1}, [&](const Statement& part) {
      for (const Expr e : integers_read_by(plan_, part)) {
        if (integers.insert(e).second) read_integer(e);
      }
      for (const Expr symbol : symbols_set_by(part)) set_symbol(symbol);
      for (const Access& access : accesses_of(plan_, part)) touch(access);
    });
    if (statement.as<Check>() != nullptr) last_check_ = current_;
    if (has_effect(plan_, statement)) found_.insert(std::exchange(last_effect_, current_));
    found_.erase(-1);
    found_.erase(current_++);
    return {found_.begin(), found_.end()};
  }

 private:
  struct History {
    explicit History(ExprPool& exprs) : reads(exprs), writes(exprs) {}
    BoxIndex reads, writes;
  };

  void read_integer(Expr e) {
    if (!set_here_.finds_in(e)) return;
    for (const Expr symbol : exprs_.symbols_in(e)) {
      if (const auto setter = setters_.find(symbol); setter != setters_.end()) found_.insert(setter->second);
    }
  }

  // Only a carried integer is set again, by its loop, and nothing else reads it before that.
  void set_symbol(Expr symbol) {
    read_integer(symbol);
    setters_[symbol] = current_;
  }

  void wait_for(const BoxIndex& touches, const View& view) {
    for (const int earlier : touches.overlapping(view)) found_.insert(earlier);
  }

  void touch(const Access& access) {
    const View& view = access.view;
    if (view.buffer == BufferId::none) return;
    History& history = histories_.try_emplace(view.buffer, exprs_).first->second;
    wait_for(history.writes, view);
    if (access.use == Use::read) return history.reads.at(view).push_back(current_);
    wait_for(history.reads, view);
    // Whatever would wait for an earlier touch of this box now waits for this one, which comes after it.
    history.reads.forget(view);
    history.writes.at(view) = {current_};
  }

  const Plan& plan_;
  ExprPool& exprs_;
  int current_ = 0;
  int last_check_ = -1, last_effect_ = -1;
  std::set<int> found_;
  std::map<Expr, int> setters_;  ///< -1 until the symbol is set.
  SymbolSearch set_here_{exprs_, [this](Expr symbol) { return setters_.contains(symbol); }};
  std::map<BufferId, History> histories_;
};

}  // namespace

std::vector<std::vector<int>> find_predecessors(const Plan& plan, const Statements& statements) {
  DependencyFinder finder(plan, statements);
  std::vector<std::vector<int>> predecessors;
  for (const Statement& statement : statements) predecessors.push_back(finder.add(statement));
  return predecessors;
}

}  // namespace tilery::detail
