#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/support/memory_pool.hpp"
#include "jit/support/small_buffer.hpp"
#include "runtime/execute/executor.hpp"

namespace tilery::detail {

/// The one element of an integer or boolean tensor.
[[nodiscard]] std::int64_t integer_at(const TensorRef& element);

/// The registers and memory that instructions work on. A launch has one, and so has each core in a parallel loop.
/// The parts of a super kernel share theirs, as they write different registers and buffers.
class Frame {
 public:
  /// The frame of a launch. Inputs past the end of `arguments` are left unset.
  Frame(const Code& code, std::span<const BoundArgument> arguments, std::byte* local_memory, RunObserver* observer);
  /// The frame in which `core` runs iterations of a loop of `outer`.
  Frame(const Frame& outer, const LoopCode& loop, DeviceCore& core);

  /// `core` may be null if the instructions only compute integers.
  void run(std::span<const Instruction> instructions, DeviceCore* core);

  [[nodiscard]] std::int64_t operator[](Register source) const { return registers_[static_cast<std::size_t>(source)]; }

 private:
  void set(Register target, std::int64_t value) { registers_[static_cast<std::size_t>(target)] = value; }
  void fill(TensorRef& ref, const ViewCode& view) const;
  /// `excess` is what the partial sum before it had beyond 64 bits.
  __extension__ [[nodiscard]] std::int64_t compute(const Instruction& instruction, __int128& excess) const;
  [[nodiscard]] bool needs_order() const;
  [[noreturn]] void fail(const CheckCode& check);
  [[nodiscard]] std::int64_t read(const ItemCode& item) const;
  [[nodiscard]] std::byte* allocate(const Instruction& instruction);
  void run_step(const StepCode& step, DeviceCore& core);
  void run_loop(const LoopCode& loop, DeviceCore& core);
  void run_iteration(const LoopCode& loop, std::int64_t number, DeviceCore& core);
  void run_overlap(const OverlapCode& overlap, DeviceCore& core);

  /// False if it overflows.
  [[nodiscard]] bool run_ahead(const Instructions& arithmetic);
  [[nodiscard]] std::int64_t batch_size(const LoopCode& loop, std::int64_t trips);
  /// How many iterations from `first` on can run at once. Sets the slopes for them.
  [[nodiscard]] std::int64_t count_alike(const LoopCode& loop, std::int64_t first, std::int64_t most);
  void run_batch(const LoopCode& loop, std::int64_t first, std::int64_t count, DeviceCore& core);

  const Code& code_;
  std::span<const BoundArgument> arguments_;
  std::byte* local_memory_;
  RunObserver* observer_;
  std::vector<PooledBlock> workspaces_;
  SmallBuffer<std::int64_t, 512> registers_;
};

}  // namespace tilery::detail
