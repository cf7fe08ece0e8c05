// Cuts a call on bytes into whole words and a tail.
#include <algorithm>
#include <utility>

#include "jit/vector/byte_lanes.hpp"
#include "jit/vector/call.hpp"

namespace tilery::detail::lanes {
namespace {

constexpr std::int64_t bytes_per_lane = 4;

/// Shorter rows leave a vector of words half empty.
constexpr std::int64_t least_packed_columns = 32;

class ByteKernel final : public VectorKernel {
 public:
  ByteKernel(const Dataflow& flow, std::shared_ptr<const VectorKernel> plain,
             std::shared_ptr<const VectorKernel> packed)
      : declared_(flow.operands),
        plain_(std::move(plain)),
        packed_(std::move(packed)),
        has_row_results_(flow.reductions > 0) {
    for (const auto& store : flow.stores) has_row_results_ = has_row_results_ || flow.is_row_store(store.node);
  }

  void run(std::span<const TensorRef> operands, Core& core) const override {
    split(operands, [&](const VectorKernel& kernel, std::span<const TensorRef> part) { kernel.run(part, core); });
  }
  void run_block(std::span<const TensorRef> operands) const override {
    split(operands, [](const VectorKernel& kernel, std::span<const TensorRef> part) { kernel.run_block(part); });
  }

  [[nodiscard]] bool add_to_script(std::span<const TensorRef> operands, Script& script) const override {
    return plain_->add_to_script(operands, script);
  }

  [[nodiscard]] std::string describe() const override { return packed_->describe() + ", four bytes to a lane"; }
  [[nodiscard]] std::string describe_scalar_calls() const override { return packed_->describe_scalar_calls(); }
  [[nodiscard]] std::vector<MachineCode> machine_code() const override { return packed_->machine_code(); }

 private:
  using Refs = std::span<TensorRef>;

  [[nodiscard]] bool is_packed(std::size_t operand) const { return declared_[operand].along_columns != Stride::zero; }

  template <class Run>
  void split(std::span<const TensorRef> operands, const Run& run) const {
    const SmallBuffer<TensorRef, 8> buffer(2 * operands.size());
    const Refs bytes(buffer.data(), operands.size()), words(buffer.data() + operands.size(), operands.size());
    std::ranges::copy(operands, bytes.begin());
    const int last = operands[0].rank - 1;
    if (!has_row_results_) join_rows(bytes, last);
    const std::int64_t columns = bytes[0].extents[last], tail = columns % bytes_per_lane;
    bool fits = columns >= least_packed_columns && (tail == 0 || !has_row_results_);
    for (std::size_t i = 0; i < bytes.size() && fits; ++i) {
      words[i] = bytes[i];
      words[i].extents[last] /= bytes_per_lane;
      fits = !is_packed(i) || read_as_words(words[i]);
      if (is_packed(i)) bytes[i].data += columns - tail;
      bytes[i].extents[last] = tail;
    }
    if (!fits) return run(*plain_, operands);
    run(*packed_, words);
    if (tail > 0) run(*plain_, bytes);
  }

  /// Moves into the columns each outer dim that continues them in every operand.
  void join_rows(Refs refs, int last) const {
    for (int dim = last - 1; dim >= 0; --dim) {
      for (std::size_t i = 0; i < refs.size(); ++i) {
        if (refs[i].extents[dim] != 1 && refs[i].strides[dim] != (is_packed(i) ? refs[i].extents[last] : 0)) return;
      }
      for (std::size_t i = 0; i < refs.size(); ++i) {
        refs[i].extents[last] *= std::exchange(refs[i].extents[dim], 1);
        refs[i].strides[last] = is_packed(i) ? 1 : 0;
      }
    }
  }

  /// Whether every row starts at a whole word.
  static bool read_as_words(TensorRef& ref) {
    bool is_aligned = reinterpret_cast<std::uintptr_t>(ref.data) % bytes_per_lane == 0;
    for (int dim = 0; dim + 1 < ref.rank; ++dim) {
      is_aligned = is_aligned && (ref.extents[dim] == 1 || ref.strides[dim] % bytes_per_lane == 0);
      ref.strides[dim] /= bytes_per_lane;
    }
    ref.dtype = i32;
    return is_aligned;
  }

  std::vector<VectorOperand> declared_;
  std::shared_ptr<const VectorKernel> plain_, packed_;
  bool has_row_results_;
};

}  // namespace

std::shared_ptr<const VectorKernel> with_byte_lanes(const Dataflow& flow, std::shared_ptr<const VectorKernel> plain,
                                                    std::shared_ptr<const VectorKernel> packed) {
  return std::make_shared<ByteKernel>(flow, std::move(plain), std::move(packed));
}

}  // namespace tilery::detail::lanes
