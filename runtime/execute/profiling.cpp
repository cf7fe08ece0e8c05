#include "runtime/execute/profiling.hpp"

#include <algorithm>
#include <set>

#include "runtime/execute/frame.hpp"

namespace tilery::detail {
namespace {

bool holds_work(const Statement& statement) {
  return statement.as<RunStep>() != nullptr || !statement.bodies().empty();
}

bool starts_work(const Instruction& instruction) {
  const Opcode code = instruction.opcode;
  return code == Opcode::step || code == Opcode::loop || code == Opcode::choice || code == Opcode::overlap;
}

StepFacts facts_of_step(const Plan& plan, int number, int phase) {
  const Step& step = plan.steps[number];
  StepFacts facts{.name = message("{} {}", number, name_of(plan, step)),
                  .source = to_text(step.where),
                  .phase = phase,
                  .peak = step.peak};
  std::set<BufferId> buffers;
  for (const Access& operand : step.operands) {
    if (operand.view.buffer == BufferId::none || !buffers.insert(operand.view.buffer).second) continue;
    const Buffer& buffer = plan[operand.view.buffer];
    if (buffer.kind == Buffer::Kind::local) facts.local_bytes += buffer.max_bytes;
  }
  return facts;
}

/// A broadcast element counts once.
std::int64_t distinct_elements(const TensorRef& operand) {
  std::int64_t count = 1;
  for (int dim = 0; dim < operand.rank; ++dim) {
    if (operand.strides[dim] != 0 || operand.extents[dim] == 0) count *= operand.extents[dim];
  }
  return count;
}

Touch touch_of(const CoreLog& log, const Step& step, std::span<const TensorRef> operands, int number) {
  auto address = reinterpret_cast<std::uintptr_t>(operands[number].data);
  std::int64_t elements = distinct_elements(operands[number]);
  if (step.picking && step.picking->table == number) {
    elements = std::min(elements, operands[step.picking->picked].size());
    // Other indices pick other memory. The first stands for them all, so that only the same picks count as a reuse.
    const TensorRef& index = operands[step.picking->index];
    if (index.size() > 0) address += static_cast<std::uintptr_t>(integer_at(index));
  }
  return {log.since, address, elements * size_of(operands[number].dtype), log.step};
}

}  // namespace

KernelFacts facts_of(const Code& code) {
  const Plan& plan = *code.plan;
  KernelFacts facts{.name = plan.graph->name, .local_bytes = plan.local_bytes};
  facts.steps.resize(plan.steps.size());
  // Each statement that holds work is one instruction, and they come in the same order.
  auto after = code.body.begin();
  for (const Statement& statement : plan.body) {
    if (holds_work(statement)) after = std::find_if(after, code.body.end(), starts_work) + 1;
    if (!is_region(statement)) continue;
    const int phase = static_cast<int>(facts.phases.size());
    const auto* overlap = statement.as<Overlap>();
    facts.phases.push_back({overlap != nullptr ? "super kernel " + overlap->name : message("region {}", phase + 1),
                            static_cast<std::size_t>(after - code.body.begin())});
    for_each_statement({&statement, 1}, [&](const Statement& inner) {
      if (const auto* run = inner.as<RunStep>()) facts.steps[run->step] = facts_of_step(plan, run->step, phase);
    });
  }
  return facts;
}

void count_call(CoreLog& log, const Step& step, std::span<const TensorRef> operands) {
  std::int64_t bytes = 0;
  for (int number = 0; number < std::ssize(operands); ++number) {
    if (step.operands[number].view.buffer == BufferId::none) continue;
    const Touch touch = touch_of(log, step, operands, number);
    log.touches.add(touch);
    bytes += touch.bytes * (step.picking && step.picking->table == number ? step.picking->touches : 1);
  }
  StepTotals& totals = log.totals[log.step];
  ++totals.calls;
  const auto add_operations = [&](int operand, std::int64_t per_element) {
    totals.operations +=
        static_cast<double>(operands[operand].size()) * step.values_per_element * static_cast<double>(per_element);
  };
  if (step.kind == Step::Kind::matmul) add_operations(0, 2 * operands[1].extents[operands[1].rank - 1]);
  for (const Arithmetic& part : step.arithmetic) add_operations(part.operand, part.per_element);
  totals.bytes += static_cast<double>(bytes);
}

}  // namespace tilery::detail
