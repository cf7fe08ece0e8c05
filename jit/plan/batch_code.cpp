#include "jit/plan/batch_code.hpp"

namespace tilery::detail {

BatchCode encode_batch(const Batch& batch, const ExprPool& exprs, Registers& registers) {
  BatchCode code{registers.of(batch.count), exprs.upper_bound(batch.count).value()};
  const auto set_all = [&](const std::vector<Expr>& symbols, std::int64_t value) {
    for (const Expr symbol : symbols) {
      registers.emit({.opcode = Opcode::copy, .result = registers.of(symbol), .a = registers.constant(value)});
    }
  };
  code.sizing = registers.block([&] {
    set_all(batch.counters, 0);
    set_all(batch.inner_counts, 1);
    code.size = registers.of(batch.size);
  });
  code.marking = registers.block([&] {
    for (const Expr steady : batch.steady) code.marks.push_back(registers.of(steady));
    for (const Batch::Slope& slope : batch.slopes) code.marks.push_back(registers.of(slope.of));
  });
  for (const Batch::Slope& slope : batch.slopes) code.slopes.push_back(registers.of(slope.symbol));
  return code;
}

}  // namespace tilery::detail
