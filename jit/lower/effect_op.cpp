// An op with an effect is a step of its own, which calls the op's code.
#include <memory>
#include <utility>

#include "jit/lower/ops.hpp"
#include "jit/step/effect.hpp"
#include "jit/support/text.hpp"

namespace tilery::detail {
namespace {

class EffectBody final : public StepBody {
 public:
  explicit EffectBody(const Node& node) : node_(node) {}

  void run(std::span<const TensorRef> operands, ConstantMemory* /*constant*/, Core& /*core*/) const override {
    naming_errors(node_.op->name, [&] { node_.op->effect->run({node_, operands}); });
  }

 private:
  const Node& node_;
};

View row_major_memory_of(const OpLowering& op, ValueId id) {
  const View view = op.fusion.view_of(id);
  const Value type = op.graph[id];
  View dense = dense_view(op.exprs, view.buffer, type.dtype, valid_extents(type.extents));
  dense.offset = view.offset;
  const bool is_stored = view.buffer != BufferId::none && view.dtype == type.dtype;
  if (is_stored && squeezed(op.exprs, view).is_same_as(squeezed(op.exprs, dense))) return dense;
  View copy = op.writer.allocate(type);
  op.fusion.copy_now(id, type.extents, copy);
  return copy;
}

}  // namespace

void lower_effect(const OpLowering& op) {
  const Node& node = op.node;
  Step step{.kind = Step::Kind::routine,
            .ops = {node.op->name},
            .where = node.where,
            .context = node.context,
            .body = std::make_shared<EffectBody>(node),
            .effect = &node};
  for (const ValueId input : node.inputs()) step.operands.push_back({row_major_memory_of(op, input)});
  for (const ValueId result : node.results) {
    step.operands.push_back({op.writer.allocate(op.graph[result]), Use::write});
    op.fusion.define(result, {step.operands.back().view});
  }
  op.writer.emit(std::move(step));
}

}  // namespace tilery::detail
