#include "jit/plan/super_kernels.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "jit/plan/cost.hpp"
#include "jit/plan/dependencies.hpp"

namespace tilery::detail {
namespace {

/// The context of a statement that does work. Null for the others, which go along with any scope.
const Context* context_of(const Plan& plan, const Statement& statement) {
  const std::vector<Context>& contexts = plan.graph->contexts;
  if (const auto* run = statement.as<RunStep>()) return &contexts[plan.steps[run->step].context];
  if (const auto* nest = statement.as<LoopNest>()) return &contexts[nest->loops[0]->context];
  if (const auto* choice = statement.as<Choice>()) return &contexts[choice->node->context];
  return nullptr;
}

std::string blame(const Plan& plan, const Statement& statement) {
  if (const auto* nest = statement.as<LoopNest>()) return message("the loop at {}", nest->loops[0]->where);
  if (const auto* choice = statement.as<Choice>()) return message("the cond at {}", choice->node->where);
  const Step& step = plan.steps[statement.as<RunStep>()->step];
  return message("the step ({}) at {}", name_of(plan, step), step.where);
}

/// Forms the super kernels of one list of statements.
class Gatherer {
 public:
  Gatherer(const Plan& plan, Statements statements, std::string_view enclosing)
      : plan_(plan), statements_(std::move(statements)), predecessors_(find_predecessors(plan, statements_)) {
    for (const Statement& statement : statements_) {
      const Context* context = context_of(plan, statement);
      // An effect stays on the launching thread, so it is no part of its scope.
      const bool is_new = context != nullptr && context->super_kernel != enclosing && !has_effect(plan, statement);
      pending_.push_back(static_cast<int>(scopes_.size()));
      ++remaining_[scopes_.emplace_back(is_new ? std::string_view(context->super_kernel) : "")];
    }
  }

  Statements run() {
    while (!pending_.empty()) {
      if (scopes_[pending_.front()].empty()) {
        result_.push_back(std::move(statements_[take_next()]));
      } else {
        gather(scopes_[pending_.front()]);
      }
    }
    return std::move(result_);
  }

 private:
  int take_next() {
    const int next = pending_.front();
    pending_.pop_front();
    return next;
  }

  /// The entry of the first predecessor of `statement` that has one.
  [[nodiscard]] const int* predecessor_in(const std::map<int, int>& entries, int statement) const {
    for (const int earlier : predecessors_[statement]) {
      if (const auto entry = entries.find(earlier); entry != entries.end()) return &entry->second;
    }
    return nullptr;
  }

  void gather(std::string_view scope) {
    Overlap overlap{.name = std::string(scope), .body = {}};
    std::map<int, int> members;   // With their positions in the overlap.
    std::map<int, int> deferred;  // With the step outside the scope that holds them back.
    while (remaining_[scope] > 0) {
      const int next = pending_.front();
      const int* obstacle = predecessor_in(deferred, next);
      if (obstacle != nullptr && scopes_[next] == scope) {
        overlap.split_because = blame(plan_, statements_[*obstacle]) + " is outside the scope, between two of its ops";
        break;
      }
      take_next();
      const bool does_work = context_of(plan_, statements_[next]) != nullptr;
      const bool needs_member = predecessor_in(members, next) != nullptr;
      if (obstacle != nullptr) {
        deferred[next] = *obstacle;
      } else if (scopes_[next] == scope || (needs_member && !does_work)) {
        admit(overlap, members, next);
      } else if (needs_member || !scopes_[next].empty()) {
        deferred[next] = next;
      } else {
        result_.push_back(std::move(statements_[next]));
      }
    }
    for (auto entry = deferred.rbegin(); entry != deferred.rend(); ++entry) pending_.push_front(entry->first);
    overlap.is_concurrent = independent_ns(overlap) >= worth_sharing_ns;
    result_.emplace_back(std::move(overlap));
  }

  void admit(Overlap& overlap, std::map<int, int>& members, int statement) {
    const int position = members[statement] = static_cast<int>(overlap.body.size());
    overlap.body.push_back(std::move(statements_[statement]));
    overlap.successors.emplace_back();
    int& count = overlap.predecessor_counts.emplace_back();
    for (const int earlier : predecessors_[statement]) {
      if (!members.contains(earlier)) continue;
      overlap.successors[members[earlier]].push_back(position);
      ++count;
    }
    --remaining_[scopes_[statement]];
  }

  /// The work that is not on the longest path.
  [[nodiscard]] double independent_ns(const Overlap& overlap) const {
    std::vector<double> starts(overlap.body.size());
    double total = 0, longest = 0;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const double own = estimate_ns(plan_, {&overlap.body[i], 1});
      total += own;
      longest = std::max(longest, starts[i] + own);
      for (const int later : overlap.successors[i]) starts[later] = std::max(starts[later], starts[i] + own);
    }
    return total - longest;
  }

  const Plan& plan_;
  Statements statements_;
  std::vector<std::vector<int>> predecessors_;
  std::vector<std::string_view> scopes_;
  std::map<std::string_view, int> remaining_;  ///< How many statements of each scope are pending.
  std::deque<int> pending_;
  Statements result_;
};

void gather_scopes(const Plan& plan, Statements& statements, std::string_view enclosing) {
  bool has_scope = false;
  for (Statement& statement : statements) {
    const Context* context = context_of(plan, statement);
    if (context == nullptr) continue;
    has_scope |= !context->super_kernel.empty() && context->super_kernel != enclosing;
    for (Statements* body : statement.bodies()) gather_scopes(plan, *body, context->super_kernel);
  }
  if (has_scope) statements = Gatherer(plan, std::move(statements), enclosing).run();
}

}  // namespace

Plan form_super_kernels(Plan plan) {
  gather_scopes(plan, plan.body, "");
  return plan;
}

}  // namespace tilery::detail
