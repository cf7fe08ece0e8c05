#include "jit/plan/dependencies.hpp"

#include <map>
#include <set>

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

class DependencyFinder {
 public:
  explicit DependencyFinder(const Plan& plan) : plan_(plan), exprs_(plan.graph->exprs) {}

  std::vector<int> add(const Statement& statement) {
    found_ = {last_check_};
    std::set<Expr> integers;
    for_each_statement({&statement, 1}, [&](const Statement& part) {
      for (const Expr e : integers_read_by(plan_, part)) {
        if (integers.insert(e).second) read_integer(e);
      }
      if (const auto* item = part.as<Item>()) set_symbol(item->symbol);
      if (const auto* assign = part.as<Assign>()) {
        for (const Expr symbol : assign->symbols) set_symbol(symbol);
      }
      for (const Access& access : accesses_of(plan_, part)) touch(access);
    });
    if (statement.as<Check>() != nullptr) last_check_ = current_;
    found_.erase(-1);
    found_.erase(current_++);
    return {found_.begin(), found_.end()};
  }

 private:
  struct Touch {
    int statement;
    View view;
  };
  struct History {
    std::vector<Touch> reads, writes;
  };

  void read_integer(Expr e) {
    for (const Expr symbol : exprs_.symbols_in(e)) {
      if (const auto setter = setters_.find(symbol); setter != setters_.end()) found_.insert(setter->second);
    }
  }

  // Only a carried integer is set again, by its loop, and nothing else reads it before that.
  void set_symbol(Expr symbol) {
    read_integer(symbol);
    setters_[symbol] = current_;
  }

  void wait_for(const std::vector<Touch>& touches, const View& view) {
    for (const Touch& earlier : touches) {
      if (earlier.statement == current_ || found_.contains(earlier.statement)) continue;
      if (may_overlap(exprs_, earlier.view, view)) found_.insert(earlier.statement);
    }
  }

  void touch(const Access& access) {
    History& history = histories_[access.view.buffer];
    wait_for(history.writes, access.view);
    if (access.use != Use::read) wait_for(history.reads, access.view);
    (access.use == Use::read ? history.reads : history.writes).push_back({current_, access.view});
  }

  const Plan& plan_;
  ExprPool& exprs_;
  int current_ = 0;
  int last_check_ = -1;
  std::set<int> found_;
  std::map<Expr, int> setters_;
  std::map<BufferId, History> histories_;
};

}  // namespace

std::vector<std::vector<int>> find_predecessors(const Plan& plan, const Statements& statements) {
  DependencyFinder finder(plan);
  std::vector<std::vector<int>> predecessors;
  for (const Statement& statement : statements) predecessors.push_back(finder.add(statement));
  return predecessors;
}

}  // namespace tilery::detail
