#include "jit/plan/plan.hpp"

#include <algorithm>
#include <array>

namespace tilery::detail {

std::vector<Statements*> Statement::bodies() {
  if (auto* nest = std::get_if<LoopNest>(this)) return {&nest->body};
  if (auto* choice = std::get_if<Choice>(this)) return {&choice->when_true, &choice->when_false};
  if (auto* overlap = std::get_if<Overlap>(this)) return {&overlap->body};
  return {};
}

std::vector<const Statements*> Statement::bodies() const {
  const std::vector<Statements*> lists = const_cast<Statement*>(this)->bodies();
  return {lists.begin(), lists.end()};
}

bool is_region(const Statement& statement) {
  bool has_step = false;
  for_each_statement({&statement, 1}, [&](const Statement& inner) { has_step |= inner.as<RunStep>() != nullptr; });
  return has_step;
}

bool has_effect(const Plan& plan, const Statement& statement) {
  bool found = false;
  for_each_statement({&statement, 1}, [&](const Statement& inner) {
    if (const auto* run = inner.as<RunStep>()) found |= plan.steps[run->step].effect != nullptr;
  });
  return found;
}

std::string name_of(const Plan& plan, const Step& step) {
  constexpr std::array<std::string_view, 3> kinds = {"vector", "matmul", "routine"};
  constexpr std::size_t most_ops = 24;
  const std::string& label = plan.graph->contexts[step.context].label;
  std::string name = message("{}{}{}", label, label.empty() ? "" : " ", kinds[static_cast<std::size_t>(step.kind)]);
  for (std::size_t i = 0; i < std::min(step.ops.size(), most_ops); ++i)
    name.append(i == 0 ? ": " : ", ") += step.ops[i];
  return step.ops.size() > most_ops ? message("{} and {} more", name, step.ops.size() - most_ops) : name;
}

std::vector<Access> accesses_of(const Plan& plan, const Statement& statement) {
  std::vector<Access> accesses;
  if (const auto* run = statement.as<RunStep>()) accesses = plan.steps[run->step].operands;
  if (const auto* item = statement.as<Item>()) accesses = {{item->view}};
  if (const auto* allocate = statement.as<Allocate>()) accesses = {{View{allocate->buffer}, Use::write}};
  std::erase_if(accesses, [](const Access& access) { return access.view.buffer == BufferId::none; });
  return accesses;
}

}  // namespace tilery::detail
