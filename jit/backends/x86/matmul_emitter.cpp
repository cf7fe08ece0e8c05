#include "jit/backends/x86/matmul_emitter.hpp"

#include <bit>
#include <utility>

#include "jit/backends/x86/matmul_block.hpp"

namespace tilery::detail {
namespace {

/// The loops over strips, blocks and steps. Between two blocks the multipliers only have the work that is already
/// queued, so that path is kept short. In particular, `a` and `b` never pass through memory there: a load that depends
/// on a recent store would wait for all the stores of the block before.
class MicroEmitter : BlockEmitter {
 public:
  using BlockEmitter::BlockEmitter;

  /// Returns the size of the code.
  std::size_t emit() {
    Xbyak::Label end_of_strip, done;
    enter();
    L(fresh_block_);
    aim_prefetches();
    prefetch_result();
    clear_sums();
    mov(count_, field(offsetof(MicroCall, steps)));
    L(next_steps_);
    add_all_steps();
    if (!overlaps()) finish_block();

    inc(block_);
    cmp(block_, field(offsetof(MicroCall, blocks)));
    je(end_of_strip);
    move_operands_to_next_block();
    go_on([&] { advance(out_, shape_.vectors * vector_bytes()); });
    L(end_of_strip);
    dec(slot(strips_left));
    jz(done);
    move_operands_to_next_strip();
    go_on([&] { move_result_to_next_strip(); });
    L(done);
    if (overlaps()) finish_block();
    leave();
    if (!overlaps()) emit_scaling();
    return getSize();
  }

 private:
  static constexpr int unrolled_steps = 4;

  /// What finds no register. The jumps lead from the end of a block's steps to the start of the next one's.
  enum Slot {
    strips_left,
    a_block_jump,
    a_strip_jump,
    b_block_jump,
    b_strip_jump,
    addend_distance,
    strip_cursor,
    is_scaled,
    slot_count
  };

  [[nodiscard]] Xbyak::Address slot(Slot index) const { return qword[rsp + index * sizeof(std::int64_t)]; }
  [[nodiscard]] bool has_cursor() const { return shape_.prefetch <= Prefetch::cursor_and_a; }
  [[nodiscard]] bool prefetches_a() const { return shape_.prefetch == Prefetch::cursor_and_a && !shape_.adds_offsets; }
  [[nodiscard]] bool overlaps() const { return shape_.store >= Store::overlapped; }

  void set(Slot target, const Xbyak::Address& source) {
    mov(count_, source);
    mov(slot(target), count_);
  }

  void enter() {
    for (const Xbyak::Reg64& saved : callee_saved_) push(saved);
    sub(rsp, slot_count * sizeof(std::int64_t));
    for (const auto& [target, source] : {std::pair{a_.upper, offsetof(MicroCall, a.data)},
                                         {a_.stride, offsetof(MicroCall, a.row_stride)},
                                         {out_.upper, offsetof(MicroCall, out.data)},
                                         {out_.stride, offsetof(MicroCall, out.row_stride)},
                                         {b_, offsetof(MicroCall, b)},
                                         {step_stride_, offsetof(MicroCall, step_stride)},
                                         {panel_stride_, offsetof(MicroCall, panel_stride)}}) {
      mov(target, field(source));
    }
    spread(a_);
    spread(out_);
    set(strips_left, field(offsetof(MicroCall, strips)));
    set(addend_distance, field(offsetof(MicroCall, addend.data)));
    sub(slot(addend_distance), out_.upper);
    set(strip_cursor, field(offsetof(MicroCall, cursor.start)));
    mov(count_.cvt32(), dword[call_ + offsetof(MicroCall, alpha)]);
    xor_(count_.cvt32(), std::bit_cast<std::uint32_t>(1.0F));
    or_(count_, field(offsetof(MicroCall, scales)));
    mov(slot(is_scaled), count_);
    start_strip();
    compute_jumps();
    if (shape_.keeps) mov(kept_, field(offsetof(MicroCall, kept)));
    load_constants();
  }

  void compute_jumps() {
    imul(count_, field(offsetof(MicroCall, steps)), -word_bytes);
    mov(slot(a_block_jump), count_);
    add(count_, field(offsetof(MicroCall, a.strip_stride)));
    mov(slot(a_strip_jump), count_);

    const Xbyak::Reg64& block_stride = cursor_;
    const Xbyak::Reg64& jump = cursor_stride_;
    imul(block_stride, panel_stride_, panels());
    mov(count_, field(offsetof(MicroCall, steps)));
    imul(count_, step_stride_);
    mov(jump, block_stride);
    sub(jump, count_);
    mov(slot(b_block_jump), jump);
    imul(block_stride, field(offsetof(MicroCall, blocks)));
    sub(jump, block_stride);
    add(jump, field(offsetof(MicroCall, b_strip_stride)));
    mov(slot(b_strip_jump), jump);
  }

  void leave() {
    add(rsp, slot_count * sizeof(std::int64_t));
    for (auto saved = callee_saved_.rbegin(); saved != callee_saved_.rend(); ++saved) pop(*saved);
    vzeroupper();
    ret();
  }

  void start_strip() {
    xor_(block_, block_);
    if (shape_.adds_offsets) mov(offsets_, field(offsetof(MicroCall, offsets)));
    if (panels() > 2) lea(far_b_, ptr[b_ + panel_stride_ * 2]);
  }

  void jump_operands(Slot a_jump, Slot b_jump) {
    add(a_.upper, slot(a_jump));
    if (shape_.rows > 3) add(a_.lower, slot(a_jump));
    add(b_, slot(b_jump));
  }

  void move_operands_to_next_block() {
    jump_operands(a_block_jump, b_block_jump);
    if (shape_.adds_offsets) add(offsets_, shape_.vectors * vector_bytes());
    if (panels() > 2) add(far_b_, slot(b_block_jump));
  }

  void move_operands_to_next_strip() {
    jump_operands(a_strip_jump, b_strip_jump);
    mov(count_, field(offsetof(MicroCall, cursor.strip_stride)));
    add(slot(strip_cursor), count_);
    start_strip();
  }

  void move_result_to_next_strip() {
    imul(count_, field(offsetof(MicroCall, blocks)), -shape_.vectors * vector_bytes());
    add(count_, field(offsetof(MicroCall, out.strip_stride)));
    lea(out_.upper, ptr[out_.upper + count_ + shape_.vectors * vector_bytes()]);
    spread(out_);
    if (shape_.store == Store::overlapped) return;
    mov(count_, field(offsetof(MicroCall, addend.strip_stride)));
    sub(count_, field(offsetof(MicroCall, out.strip_stride)));
    add(slot(addend_distance), count_);
  }

  template <class Action>
  void go_on(const Action& move_result) {
    if (!overlaps()) {
      move_result();
      return jmp(fresh_block_);
    }
    if (shape_.store == Store::overlapped_adding) point_at_addend(slot(addend_distance));
    turn_over();
    aim_prefetches();
    end_step(0);
    end_steps(1);
    move_result();
    prefetch_result();
    mov(count_, field(offsetof(MicroCall, steps)));
    dec(count_);
    jmp(next_steps_);
  }

  void aim_prefetches() {
    if (!has_cursor()) {
      mov(ahead_, field(offsetof(MicroCall, ahead)));
      return lea(next_panel_ahead_, ptr[ahead_ + panel_stride_]);
    }
    imul(cursor_, block_, panels());
    imul(cursor_, field(offsetof(MicroCall, cursor.panel_stride)));
    add(cursor_, slot(strip_cursor));
    mov(cursor_stride_, field(offsetof(MicroCall, cursor.stride)));
    if (!prefetches_a()) return;
    // Each of the first three blocks fetches two rows of the next strip. The others rest on their own.
    mov(a_ahead_, block_);
    imul(a_ahead_, a_.stride);
    add(a_ahead_, field(offsetof(MicroCall, a.strip_stride)));
    xor_(count_, count_);
    cmp(block_, 3);
    cmovae(a_ahead_, count_);
  }

  void prefetch_result() {
    for (int row = 0; row < shape_.rows; ++row) {
      // The end of each line's worth: where rows are not aligned, the block before has fetched their first line.
      for (int end = shape_.vectors * vector_bytes(); end > 0; end -= cache_line)
        prefetcht0(ptr[out_[row] + (end - 1)]);
    }
  }

  void add_all_steps() {
    Xbyak::Label apart, done;
    if (can_pair_rows()) {
      cmp(field(offsetof(MicroCall, last_lanes)), traits_.lanes / 2);
      ja(apart);
      add_counted_steps(/*pairs_rows=*/true);
      separate_pairs();
      jmp(done);
    }
    L(apart);
    add_counted_steps(/*pairs_rows=*/false);
    L(done);
  }

  void add_counted_steps(bool pairs_rows) {
    Xbyak::Label unrolled, rest, single, done;
    sub(count_, unrolled_steps);
    jl(rest);
    L(unrolled);
    add_steps(unrolled_steps, pairs_rows);
    sub(count_, unrolled_steps);
    jge(unrolled);
    L(rest);
    add(count_, unrolled_steps);
    jz(done);
    L(single);
    add_steps(1, pairs_rows);
    dec(count_);
    jnz(single);
    L(done);
  }

  void add_steps(int steps, bool pairs_rows) {
    for (int step = 0; step < steps; ++step) {
      pairs_rows ? add_paired_step(step) : add_step(step);
      if (prefetches_a() && step == 1) prefetcht1(ptr[a_.upper + a_ahead_]);
      if (prefetches_a() && step == 3 && shape_.rows > 3) prefetcht1(ptr[a_.lower + a_ahead_]);
      end_step(step);
    }
    end_steps(steps);
  }

  void end_step(int step) {
    prefetch(step);
    add(b_, step_stride_);
    if (panels() > 2) add(far_b_, step_stride_);
  }

  void end_steps(int steps) {
    advance(a_, steps * static_cast<int>(word_bytes));
    if (shape_.keeps) add(kept_, steps * traits_.panel_vectors * vector_bytes());
  }

  void prefetch(int step) {
    const int stored_vector = traits_.lanes * stored_bytes(shape_.widen);
    const int stored_panel = traits_.panel_vectors * stored_vector;
    if (shape_.prefetch == Prefetch::across_columns) {
      for (int line = 0; line < shape_.vectors * stored_vector; line += cache_line) prefetcht0(ptr[b_ + ahead_ + line]);
    } else if (shape_.prefetch == Prefetch::along_panels && step * stored_panel % cache_line == 0) {
      for (int panel = 0; panel < panels(); ++panel) {
        const Xbyak::RegExp start = (panel < 2 ? b_ : far_b_) + (panel % 2 == 0 ? ahead_ : next_panel_ahead_);
        for (int line = 0; line < stored_panel; line += cache_line) prefetcht0(ptr[start + line]);
      }
    } else if (has_cursor() && step % traits_.steps_per_prefetch == 0) {
      prefetcht1(ptr[cursor_]);
      add(cursor_, cursor_stride_);
    }
  }

  void finish_block() {
    Xbyak::Label store;
    if (!overlaps()) {
      cmp(slot(is_scaled), 0);
      jne(scale_);
      L(scaled_);
    }
    cmp(field(offsetof(MicroCall, addend.data)), 0);
    je(store);
    point_at_addend(slot(addend_distance));
    add_addend();
    L(store);
    store_sums();
  }

  /// It is rare, so it lies after the return.
  void emit_scaling() {
    Xbyak::Label alpha;
    L(scale_);
    cmp(field(offsetof(MicroCall, scales)), 0);
    je(alpha);
    imul(count_, block_, shape_.vectors * vector_bytes());
    add(count_, field(offsetof(MicroCall, scales)));
    multiply_by_scales(count_);
    L(alpha);
    multiply_by_alpha();
    jmp(scaled_);
  }

  Xbyak::Label fresh_block_, next_steps_, scale_, scaled_;
};

}  // namespace

std::vector<std::uint8_t> emit_micro_kernel(const MicroKernels::Traits& traits, const MicroShape& shape) {
  std::vector<std::uint8_t> code(32768);
  code.resize(MicroEmitter(traits, shape, code).emit());
  return code;
}

}  // namespace tilery::detail
