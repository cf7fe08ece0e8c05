#include "jit/backends/x86/vector_emitter.hpp"

#include <algorithm>

#include "jit/backends/x86/vector_primitives.hpp"
#include "jit/backends/x86/vector_short_rows.hpp"
#include "jit/backends/x86/vector_streams.hpp"

namespace tilery::detail::lanes {
namespace {

/// Emits all that lies between the entry and the exit of a loop's function.
class LoopEmitter {
 public:
  /// With several `rows`, an outer step is that many rows of the usual length, and the loop has no outer section.
  LoopEmitter(VectorAssembler& code, const Loop& loop, int rows)
      : code_(code),
        loop_(loop),
        rows_(rows),
        plan_(plan_registers(loop, code.vector_count, code.lanes, rows)),
        registers_(code, loop, plan_),
        streams_(code, registers_, loop),
        primitives_(code, registers_) {}

  void emit() {
    code_.mov(outer_count_, code_.outer);
    code_.xor_(code_.outer, code_.outer);
    emit_nodes(0, loop_.outer_begin);
    rows_ > 1 ? emit_row_groups() : emit_rows();
    code_.xor_(code_.eax, code_.eax);
    code_.L(exit_);
  }

 private:
  void emit_row_groups() {
    code_.xor_(code_.position, code_.position);
    emit_outer_loop(rows_, [&] { emit_nodes(loop_.body_begin, loop_.size(), plan_.copies); });
  }

  void emit_rows() {
    Xbyak::Label unusual;
    Xbyak::Label done;
    if (plan_.usual_vectors > 0) {
      code_.cmp(code_.inner_count, loop_.usual_inner_count);
      code_.jne(unusual);
      emit_usual_run();
      code_.jmp(done);
    }
    code_.L(unusual);
    emit_outer_loop(plan_.accumulators, [&] { emit_inner_loop(); });
    code_.L(done);
  }

  template <class EmitInner>
  void emit_outer_loop(int accumulators, const EmitInner& emit_inner) {
    Xbyak::Label next;
    code_.L(next);
    emit_nodes(loop_.outer_begin, loop_.body_begin);
    for_each_reduction([&](int id) { start_reduction(id, accumulators); });
    emit_inner();
    for (int row = 0; row < rows_; ++row) {
      for_each_reduction([&](int id) { finish_reduction(id, row, accumulators / rows_); });
    }
    registers_.drop_copies();
    streams_.advance(rows_);
    code_.inc(code_.outer);
    code_.cmp(code_.outer, outer_count_);
    code_.jb(next);
  }

  void emit_usual_run() {
    const int whole = loop_.usual_inner_count / code_.lanes;
    move_held_streams(Op::load);
    emit_outer_loop(std::clamp(whole, 1, plan_.accumulators), [&] {
      for (int vector = 0, copies = 1; vector < plan_.usual_vectors; vector += copies) {
        copies = std::clamp(whole - vector, 1, plan_.copies);
        usual_vector_ = vector;
        const bool repeats = vector == whole && whole > 0 && loop_.can_repeat_lanes();
        code_.mov(code_.position, repeats ? loop_.usual_inner_count - code_.lanes : vector * code_.lanes);
        emit_nodes(loop_.body_begin, loop_.size(), copies,
                   {.is_tail = vector == whole && !repeats, .repeats = repeats});
      }
    });
    usual_vector_ = none;
    move_held_streams(Op::store);
  }

  [[nodiscard]] std::optional<Vector> held_register(int stream, int vector) const {
    const auto held = std::ranges::find(plan_.held_streams, stream);
    if (held == plan_.held_streams.end()) return std::nullopt;
    return code_.vector(plan_.available + static_cast<int>(held - plan_.held_streams.begin()) * plan_.usual_vectors +
                        vector);
  }

  void move_held_streams(Op op) {
    for (const int stream : plan_.held_streams) {
      for (int vector = 0; vector < plan_.usual_vectors; ++vector) {
        const Node access{.op = op, .stream = stream};
        const Piece piece{.is_tail = (vector + 1) * code_.lanes > loop_.usual_inner_count};
        const Vector held = *held_register(stream, vector);
        code_.mov(code_.position, vector * code_.lanes);
        registers_.start(0, 0);  // The first node has no arguments to free.
        op == Op::load ? code_.vmovaps(held, streams_.load(access, piece)) : streams_.store(access, piece, held);
        registers_.finish();
      }
    }
  }

  /// A load gives a copy, since a store may change the register while the old value is still needed.
  std::optional<Vector> access_held(const Node& node, const Vector& held) {
    if (node.op == Op::store) code_.vmovaps(held, registers_.anywhere(node.arguments[0]));
    if (node.op != Op::load) return std::nullopt;
    const Vector copy = registers_.temporary();
    code_.vmovaps(copy, held);
    return copy;
  }

  void emit_inner_loop() {
    code_.xor_(code_.position, code_.position);
    Xbyak::Label done;
    for (const int copies : {plan_.copies, 1}) {
      emit_whole_vectors(copies);
      code_.cmp(code_.position, code_.inner_count);
      code_.je(done);
      if (copies == 1) break;
    }
    if (loop_.can_repeat_lanes()) emit_last_vector(done);
    emit_nodes(loop_.body_begin, loop_.size(), 1, {.is_tail = true});
    code_.L(done);
  }

  // A tail needs masks, or goes lane by lane. It is faster to step back, unless the row is shorter than a vector.
  void emit_last_vector(Xbyak::Label& done) {
    Xbyak::Label too_short;
    code_.test(code_.position, code_.position);
    code_.jz(too_short);
    code_.lea(code_.position, code_.ptr[code_.inner_count - code_.lanes]);
    emit_nodes(loop_.body_begin, loop_.size(), 1, {.repeats = true});
    code_.jmp(done);
    code_.L(too_short);
  }

  void emit_whole_vectors(int copies) {
    const auto compare_with_end = [&] {
      code_.lea(code_.scratch, code_.ptr[code_.position + static_cast<std::size_t>(copies) * code_.lanes]);
      code_.cmp(code_.scratch, code_.inner_count);
    };
    Xbyak::Label next;
    Xbyak::Label done;
    compare_with_end();
    code_.ja(done);
    if (copies == plan_.copies) code_.align(32);
    code_.L(next);
    emit_nodes(loop_.body_begin, loop_.size(), copies);
    code_.add(code_.position, copies * code_.lanes);
    compare_with_end();
    code_.jbe(next);
    code_.L(done);
  }

  void emit_nodes(int begin, int end, int copies = 1, Piece kind = {}) {
    for (int id = begin; id < end; ++id) {
      for (int copy = 0; copy < copies && loop_.nodes[id].op != Op::constant; ++copy) {
        registers_.start(id, copy, copies);
        streams_.select_row(copy % rows_);
        registers_.finish(emit_node(id, {copy / rows_, kind.is_tail, kind.repeats}));
      }
    }
    registers_.drop_copies();
  }

  std::optional<Vector> emit_node(int id, Piece piece) {
    const Node& node = loop_.nodes[id];
    if (usual_vector_ != none) {
      if (const auto held = held_register(node.stream, usual_vector_ + piece.copy)) return access_held(node, *held);
    }
    switch (node.op) {
      case Op::load: return streams_.load(node, piece);
      case Op::store: streams_.store(node, piece, registers_.in_register(node.arguments[0])); return std::nullopt;
      case Op::accumulate: accumulate(node, piece); return std::nullopt;
      case Op::prefetch: streams_.prefetch(node, piece); return std::nullopt;
      case Op::reduce: return reduce(id, piece);
      case Op::call: return call(id, piece);
      default: return is_arithmetic(node.op) ? primitives_.emit(node) : index_part(node, piece);
    }
  }

  Vector index_part(const Node& node, Piece piece) {
    const Vector result = registers_.temporary();
    if (node.op == Op::cursor_word) {
      code_.vbroadcastss(result, code_.dword[streams_.cursor_field(node.stream, node.immediate)]);
    } else {
      code_.broadcast(result, node.op == Op::outer_position ? code_.outer : code_.position);
    }
    if (node.op == Op::inner_position)
      code_.vpaddd(result, result, code_.ptr[code_.lane_numbers(piece.copy * code_.lanes)]);
    return result;
  }

  template <class Action>
  void for_each_reduction(const Action& action) {
    for (int id = loop_.body_begin; id < loop_.size(); ++id) {
      if (loop_.nodes[id].op == Op::reduce) action(id);
    }
  }

  void start_reduction(int id, int accumulators) {
    for (int copy = 0; copy < accumulators; ++copy) {
      registers_.start(id, copy);
      const Vector identity = registers_.temporary();
      code_.vmovaps(identity, code_.ptr[code_.constant(loop_.nodes[id].immediate)]);
      registers_.finish(identity);
    }
  }

  void accumulate(const Node& node, Piece piece) {
    const Piece whole{piece.copy};  // The words are padded, and a masked store would hold up the next load.
    const Vector total = streams_.load(node, whole);
    primitives_.binary(node.combine, total, total, registers_.anywhere(node.arguments[0]));
    streams_.store(node, whole, total);
  }

  Vector reduce(int id, Piece piece) {
    const Node& node = loop_.nodes[id];
    const Vector total = registers_.overwritable(id);
    const Vector value = registers_.in_register(node.arguments[0]);
    primitives_.binary(node.combine, total, total, streams_.fill_unused(value, piece, node.immediate));
    return total;
  }

  // No value of the body is live here, so the first accumulator can serve as the total.
  void finish_reduction(int id, int row, int accumulators) {
    const auto absorb = [&](const auto& other_half) {
      registers_.start(id, row);
      const Vector total = registers_.overwritable(id);
      primitives_.binary(loop_.nodes[id].combine, total, total, other_half(total));
      registers_.start(id, row);
      registers_.finish(total);
    };
    for (int copy = 1; copy < accumulators; ++copy) {
      absorb([&](const Vector& /*total*/) {
        registers_.start(id, copy);
        return registers_.anywhere(id);
      });
    }
    for (int distance = code_.lanes / 2; distance > 0; distance /= 2) {
      absorb([&](const Vector& total) { return swap_lanes(total, distance); });
    }
    streams_.select_row(row);
    streams_.store_first_lane(loop_.nodes[id].stream, registers_.in_register(id));
    registers_.finish();
  }

  Vector swap_lanes(const Vector& value, int distance) {
    const Vector swapped = registers_.temporary();
    const std::uint8_t order = distance == 8 || distance == 2 ? 0b01'00'11'10 : 0b10'11'00'01;
    if (distance <= 2) {
      code_.vshufps(swapped, value, value, order);
    } else if (code_.avx512) {
      code_.vshuff32x4(swapped, value, value, order);
    } else {
      code_.vperm2f128(swapped, value, value, 1);
    }
    return swapped;
  }

  Vector call(int id, Piece piece) {
    const Node& node = loop_.nodes[id];
    std::vector<Vector> arguments;
    for_each_argument(node, [&](int argument) { arguments.push_back(registers_.in_register(argument)); });
    const Vector result = registers_.temporary();
    Xbyak::Label done;
    if (function_of(node).skips_zeros) jump_if_zero(arguments[0], done);
    if (!call_area_) call_area_ = code_.frame_vectors(max_arguments + 1 + code_.vector_count + 2);
    for (std::size_t index = 0; index < arguments.size(); ++index)
      code_.vmovaps(code_.ptr[call_slot(index)], arguments[index]);
    const bool is_uniform = id < loop_.body_begin;
    call_function(function_of(node), is_uniform, piece.is_tail);
    if (is_uniform) code_.vbroadcastss(result, code_.dword[call_slot(max_arguments)]);
    if (!is_uniform) code_.vmovaps(result, code_.ptr[call_slot(max_arguments)]);
    code_.L(done);
    return result;
  }

  void jump_if_zero(const Vector& value, Xbyak::Label& target) {
    if (code_.avx512) {
      code_.vptestmd(code_.condition, value, value);
      code_.kortestw(code_.condition, code_.condition);
    } else {
      code_.vptest(value, value);
    }
    code_.jz(target);
  }

  /// The arguments, the results, the vector registers, and then the other registers.
  [[nodiscard]] Xbyak::RegExp call_slot(std::size_t index) const { return *call_area_ + index * code_.vector_bytes; }

  void call_function(const LaneFunction& function, bool is_uniform, bool is_tail) {
    const std::array clobbered = {code_.rdi, code_.rsi, code_.rdx, code_.rcx, code_.r8, code_.r9, code_.r10};
    const auto move_registers = [&](bool saves) {
      for (int index = 0; index < code_.vector_count; ++index) {
        const Xbyak::Address slot = code_.ptr[call_slot(max_arguments + 1 + index)];
        if (!registers_.is_in_use(index)) continue;
        saves ? code_.vmovaps(slot, code_.vector(index)) : code_.vmovaps(code_.vector(index), slot);
      }
      for (std::size_t index = 0; index < clobbered.size(); ++index) {
        const Xbyak::Address slot = code_.qword[call_slot(max_arguments + 1 + code_.vector_count) + 8 * index];
        saves ? code_.mov(slot, clobbered[index]) : code_.mov(clobbered[index], slot);
      }
    };
    move_registers(true);
    for (std::size_t index = 0; index <= max_arguments; ++index)
      code_.lea(clobbered[index], code_.ptr[call_slot(index)]);
    is_tail ? code_.mov(code_.r9d, streams_.tail_count()) : code_.mov(code_.r9d, is_uniform ? 1 : code_.lanes);
    code_.mov(code_.rax, reinterpret_cast<std::uintptr_t>(function.run));
    code_.vzeroupper();
    code_.call(code_.rax);
    code_.test(code_.rax, code_.rax);
    code_.jnz(exit_);
    move_registers(false);
    streams_.load_tail_lanes();
  }

  VectorAssembler& code_;
  const Loop& loop_;
  int rows_;
  RegisterPlan plan_;
  VectorRegisters registers_;
  StreamEmitter streams_;
  PrimitiveEmitter primitives_;
  std::optional<Xbyak::RegExp> call_area_;
  Xbyak::Label exit_;
  const Xbyak::Address outer_count_ = code_.qword[code_.frame_vectors()];
  int usual_vector_ = none;  ///< Within a usual run, the vector of the row that copy 0 works on.
};

class GeneratedLoop final : public CompiledLoop {
 public:
  explicit GeneratedLoop(ExecutableCode code) : code_(std::move(code)) {}

  Fault run(Cursor* cursors, std::int64_t outer_count, std::int64_t inner_count) const override {
    return code_.entry<Fault(Cursor*, std::int64_t, std::int64_t)>()(cursors, outer_count, inner_count);
  }

  [[nodiscard]] std::vector<MachineCode> machine_code() const override { return {code_.machine_code()}; }

 private:
  ExecutableCode code_;
};

std::unique_ptr<const CompiledLoop> generate_loop(VectorAssembler& code, const Loop& loop, int rows,
                                                  const std::string& name) {
  code.enter(StreamEmitter::callee_saved(loop));
  LoopEmitter emitter(code, loop, rows);  // Its labels must last until the code is complete.
  emitter.emit();
  if (std::any_of(loop.nodes.begin(), loop.nodes.end(), [](const Node& node) { return node.bypasses_cache; }))
    code.sfence();
  return std::make_unique<GeneratedLoop>(code.leave(name));
}

}  // namespace

std::unique_ptr<const CompiledLoop> compile_for_x86(const Loop& loop, X86Vectors vectors, const std::string& name) {
  VectorAssembler code(vectors == X86Vectors::avx512);
  std::unique_ptr<const CompiledLoop> plain = generate_loop(code, loop, 1, name);
  const int rows = rows_side_by_side(loop, code.vector_count, code.lanes);
  if (rows == 1) return plain;
  VectorAssembler more(code.avx512);
  return with_row_groups(loop, rows, std::move(plain),
                         generate_loop(more, without_outer_section(loop), rows, name + ", rows side by side"));
}

}  // namespace tilery::detail::lanes
