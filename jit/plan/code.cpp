#include "jit/plan/code.hpp"

#include <algorithm>
#include <utility>

#include "jit/graph/symbol_search.hpp"
#include "jit/graph/walk.hpp"
#include "jit/plan/batch_code.hpp"
#include "jit/plan/cost.hpp"
#include "jit/plan/registers.hpp"

namespace tilery::detail {
namespace {

template <class Entry>
std::int32_t add_entry(std::vector<Entry>& table, Entry entry) {
  table.push_back(std::move(entry));
  return static_cast<std::int32_t>(table.size() - 1);
}

class Encoder {
 public:
  Encoder(const Plan& plan, Code& code) : plan_(plan), exprs_(plan.graph->exprs), code_(code), registers_(plan, code) {}

  void run() {
    for (std::size_t i = 0; i < plan_.arguments.size(); ++i) add_inputs(static_cast<int>(i));
    if (!plan_.results().empty()) code_.result_shapes = registers_.block([&] { emit_result_shapes(); });
    code_.steps.resize(plan_.steps.size());
    code_.body = block_of(plan_.body);
  }

 private:
  void add_inputs(int argument) {
    using Kind = RegisterInput::Kind;
    const View& view = plan_.arguments[argument];
    const auto bind = [&](Expr e, Kind kind, int dim) {
      if (exprs_[e].kind != ExprKind::symbol || registers_.knows(e)) return;
      code_.inputs.push_back({registers_.of(e), kind, argument, dim});
    };
    if (view.buffer == BufferId::none) return bind(view.offset, Kind::integer, 0);
    code_.inputs.push_back({registers_.of(view.buffer), Kind::address, argument});
    if (argument >= static_cast<int>(plan_.graph->parameters.size())) return;
    // Extents first: a dense stride can be an extent's symbol, and the array's own may differ if it is unused.
    for (int dim = 0; dim < view.rank(); ++dim) bind(view.dims[dim].extent, Kind::extent, dim);
    for (int dim = 0; dim < view.rank(); ++dim) bind(view.dims[dim].stride, Kind::stride, dim);
  }

  void emit_result_shapes() {
    SymbolSearch unknown(exprs_, [&](Expr symbol) { return !registers_.knows(symbol); });
    const auto follows_from_arguments = [&](const Node& check) {
      std::vector<Expr> needed = valid_extents(check.get<Extents>("values"));
      needed.push_back(check.get<Extent>("condition").valid);
      return std::none_of(needed.begin(), needed.end(), [&](Expr e) { return unknown.finds_in(e); });
    };
    for (const Statement& statement : plan_.body) {
      const auto* check = statement.as<Check>();
      if (check != nullptr && follows_from_arguments(*check->node)) emit(*check);
    }
    for (const View& result : plan_.results()) {
      std::vector<Register> extents;
      for (const View::Dim& dim : result.dims) extents.push_back(registers_.of(dim.extent));
      code_.result_extents.push_back(std::move(extents));
    }
  }

  Instructions block_of(std::span<const Statement> statements) {
    return registers_.block([&] {
      for (const Statement::variant& statement : statements) {
        std::visit([&](const auto& kind) { this->emit(kind); }, statement);
      }
    });
  }

  void emit(const Allocate& allocate) {
    registers_.set_location(allocate.where);
    const bool is_local = plan_[allocate.buffer].kind == Buffer::Kind::local;
    registers_.emit({.opcode = is_local ? Opcode::place : Opcode::reserve,
                     .result = registers_.of(allocate.buffer),
                     .a = registers_.of(allocate.bytes),
                     .entry = static_cast<std::int32_t>(allocate.buffer)});
  }

  void emit(const Check& check) {
    registers_.set_location(check.node->where);
    const Register condition = registers_.of(check.node->get<Extent>("condition").valid);
    CheckCode code{check.node};
    code.explanation = registers_.block([&] {
      for (const Extent& value : check.node->get<Extents>("values")) code.values.push_back(registers_.of(value.valid));
    });
    registers_.emit({.opcode = Opcode::check, .a = condition, .entry = add_entry(code_.checks, std::move(code))});
  }

  void emit(const Item& item) {
    registers_.set_location(item.where);
    const std::int32_t entry = add_entry(code_.items, {&item, registers_.of(item.view)});
    registers_.emit({.opcode = Opcode::item, .result = registers_.of(item.symbol), .entry = entry});
  }

  void emit(const Assign& assign) {
    registers_.set_location(assign.where);
    // A value may be one of the symbols, so all are set aside first.
    std::vector<Register> values;
    for (const Expr value : assign.values) {
      const Register source = registers_.of(value);
      registers_.emit({.opcode = Opcode::copy, .result = values.emplace_back(registers_.fresh()), .a = source});
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      registers_.emit({.opcode = Opcode::copy, .result = registers_.of(assign.symbols[i]), .a = values[i]});
    }
  }

  void emit(const RunStep& run) {
    const Step& step = plan_.steps[run.step];
    registers_.set_location(step.where);
    StepCode& code = code_.steps[run.step];
    code.step = &step;
    for (const Access& operand : step.operands) code.operands.push_back(registers_.of(operand.view));
    if (step.constant != BufferId::none) code.constant = static_cast<int>(plan_[step.constant].place);
    registers_.emit({.opcode = Opcode::step, .entry = run.step});
  }

  void emit_iteration(const LoopNest& nest, LoopCode& code) {
    code.indices = registers_.block([&] {
      for (std::size_t i = 0; i < nest.loops.size(); ++i) {
        code.levels[i].counter = registers_.of(nest.loops[i]->blocks[0].int_parameters[0]);
        code.levels[i].index = registers_.of(nest.loops[i]->get<Extent>("index").valid);
      }
    });
    if (nest.batch) code.batch = encode_batch(*nest.batch, exprs_, registers_);
    code.body = block_of(nest.body);
  }

  void emit(const LoopNest& nest) {
    registers_.set_location(nest.loops[0]->where);
    LoopCode code{.nest = &nest, .iteration_ns = estimate_ns(plan_, nest.body)};
    for (const Node* loop : nest.loops) code.levels.push_back({registers_.of(loop->get<Extent>("trips").valid), 0, 0});
    if (nest.is_parallel) {
      code.captures = registers_.captures([&] { emit_iteration(nest, code); });
    } else {
      emit_iteration(nest, code);
    }
    registers_.emit({.opcode = Opcode::loop, .entry = add_entry(code_.loops, std::move(code))});
  }

  void emit(const Choice& choice) {
    registers_.set_location(choice.node->where);
    const Register predicate = registers_.of(choice.node->get<Extent>("predicate").valid);
    ChoiceCode code{block_of(choice.when_true), block_of(choice.when_false)};
    registers_.emit({.opcode = Opcode::choice, .a = predicate, .entry = add_entry(code_.choices, std::move(code))});
  }

  void emit(const Overlap& overlap) {
    OverlapCode code{&overlap};
    if (overlap.is_concurrent) {
      for (const Statement& part : overlap.body) code.parts.push_back(block_of({&part, 1}));
    } else {
      code.parts.push_back(block_of(overlap.body));
    }
    registers_.emit({.opcode = Opcode::overlap, .entry = add_entry(code_.overlaps, std::move(code))});
  }

  const Plan& plan_;
  const ExprPool& exprs_;
  Code& code_;
  Registers registers_;
};

}  // namespace

Code encode(const Plan& plan) {
  Code code{.plan = &plan};
  Encoder(plan, code).run();
  return code;
}

}  // namespace tilery::detail
