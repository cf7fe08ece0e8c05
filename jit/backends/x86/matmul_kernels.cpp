#include "jit/backends/x86/matmul_kernels.hpp"

#include <map>
#include <mutex>

#include "dsl/error.hpp"
#include "jit/backends/x86/code_memory.hpp"
#include "jit/backends/x86/matmul_emitter.hpp"
#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"

namespace tilery::detail {
namespace {

MicroKernels::Traits traits_for(Multiply multiply, X86Vectors vectors) {
  MicroKernels::Traits traits{.name = name_of(vectors),
                              .multiply = multiply,
                              .lanes = 16,
                              .panel_vectors = 4,
                              .steps_per_prefetch = 1,
                              .wide_panels = {2, 2, 2, 1, 1, 1},
                              .masks_floats = multiply == Multiply::floats};
  if (vectors == X86Vectors::avx512) return traits;
  traits.lanes = 8;
  traits.panel_vectors = 2;
  traits.steps_per_prefetch = 2;
  // Three rows of two panels take all 16 registers, and the integer kernels need one to spare.
  traits.wide_panels = {4, 2, multiply == Multiply::floats ? 2 : 1, 1, 1, 1};
  traits.rows_by_three_vectors = multiply == Multiply::floats ? 4 : 0;
  return traits;
}

std::string name_of(const MicroKernels::Traits& traits, const MicroShape& shape) {
  constexpr std::array multiplies = {"f32", "bf16x2", "i16x2", "u8x4", "i8x4"};
  constexpr std::array sources = {"", "_f16", "_bf16", "_i8", "_u8", "_i8", "_u8", "_flip"};
  constexpr std::array stores = {"", "_masked", "_overlapped", "_overlapped_adding"};
  constexpr std::array prefetches = {"", "_next_rows", "_stream", "_in_place"};
  return message("matmul_{}_{}x{}{}{}{}{}{}", multiplies[static_cast<int>(traits.multiply)], shape.rows,
                 shape.vectors * traits.lanes, sources[static_cast<int>(shape.widen)],
                 prefetches[static_cast<int>(shape.prefetch)], shape.adds_offsets ? "_offsets" : "",
                 shape.keeps ? "_keep" : "", stores[static_cast<int>(shape.store)]);
}

/// Whether AVX2 multiplies so many columns of floats at least as fast as AVX-512, whose last vector is emptier.
bool suits_avx2(std::int64_t columns) {
  if (!cpu_features().halves_avx512) return columns <= 8;
  return columns < 64 || (columns < 256 && padded(columns, 8) < padded(columns, 16));
}

class GeneratedKernels final : public MicroKernels {
 public:
  /// `simpler` has floats in place of bf16 pairs, or AVX2 in place of AVX-512's floats. Others have none.
  GeneratedKernels(const Traits& traits, MicroKernels* simpler) : MicroKernels(traits), simpler_(simpler) {}

  MicroKernels& best_for(std::int64_t columns, bool is_read_once) override {
    if (simpler_ == nullptr) return *this;
    // Pairs need a copy of `b` with its rows interleaved, which costs more than one strip gains from it.
    const bool is_slower = traits().multiply == Multiply::bf16_pairs ? is_read_once : suits_avx2(columns);
    return is_slower ? simpler_->best_for(columns, is_read_once) : *this;
  }

  std::vector<MachineCode> machine_code(const MicroShape& shape) override { return {code_for(shape).machine_code()}; }

 private:
  MicroKernel make(const MicroShape& shape) override { return code_for(shape).entry<void(const MicroCall*)>(); }

  const ExecutableCode& code_for(const MicroShape& shape) {
    const std::size_t index = shape.index();
    std::unique_lock lock(fork_safe_mutex<GeneratedKernels>());
    if (const auto found = code_.find(index); found != code_.end()) return found->second;
    lock.unlock();  // Taking and returning pages needs a lock of its own.
    ExecutableCode code(name_of(traits(), shape), emit_micro_kernel(traits(), shape));
    const std::lock_guard relock(fork_safe_mutex<GeneratedKernels>());
    return code_.try_emplace(index, std::move(code)).first->second;
  }

  MicroKernels* simpler_;
  std::map<std::size_t, ExecutableCode> code_;
};

}  // namespace

MicroKernels& x86_micro_kernels(Multiply multiply, X86Vectors vectors) {
  MicroKernels* simpler = nullptr;
  if (vectors == X86Vectors::avx512 && has_float_sums(multiply)) {
    simpler = &x86_micro_kernels(Multiply::floats, multiply == Multiply::floats ? X86Vectors::avx2 : vectors);
  }
  auto& all = lasting([] { return std::map<std::pair<Multiply, X86Vectors>, GeneratedKernels>(); });
  const std::lock_guard lock(fork_safe_mutex<GeneratedKernels>());
  return all.try_emplace({multiply, vectors}, traits_for(multiply, vectors), simpler).first->second;
}

}  // namespace tilery::detail
