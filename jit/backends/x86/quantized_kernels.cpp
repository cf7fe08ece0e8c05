#include "jit/backends/x86/quantized_kernels.hpp"

#include <map>
#include <mutex>
#include <tuple>
#include <type_traits>

#include "dsl/error.hpp"
#include "jit/backends/x86/code_memory.hpp"
#include "jit/backends/x86/quantized_emitter.hpp"
#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"

namespace tilery::detail::quantized {
namespace {

struct GeneratedSet {
  Kernels kernels;
  std::vector<ExecutableCode> code{};
};

GeneratedSet generate_set(const Coding& coding, X86Vectors vectors, bool has_vnni) {
  const Dot dot = has_vnni ? Dot::vnni : coding.bits == 8 ? Dot::signs : Dot::halves;
  // VNNI needs ten sums to hide its latency. Without it, four rows leave a register for each constant in the loop.
  const int most_rows = !has_vnni ? 4 : vectors == X86Vectors::avx512 ? 12 : 5;
  GeneratedSet set{{.name = message("{} {}", name_of(vectors), has_vnni ? "VNNI" : "byte pairs"),
                    .excess = has_vnni && coding.bits == 8 ? 128 : centre_of(coding),
                    .sums_in_halves = dot == Dot::halves}};
  for (const bool is_packed : {true, false}) {
    for (int rows = 1; rows <= most_rows; ++rows) {
      const EmittedKernel emitted = emit_kernel({coding, vectors, dot, is_packed, rows});
      const ExecutableCode& code = set.code.emplace_back(
          message("matmul_{}_bits_{}x{}_{}", coding.bits, rows, panel_columns, is_packed ? "packed" : "expanded"),
          emitted.bytes, emitted.data_bytes);
      (is_packed ? set.kernels.packed : set.kernels.expanded).push_back(code.entry<std::remove_pointer_t<Kernel>>());
      if (rows == (is_packed ? 1 : most_rows)) set.kernels.machine_code.push_back(code.machine_code());
    }
  }
  return set;
}

}  // namespace

const Kernels& x86_kernels(const Coding& coding, X86Vectors vectors, bool has_vnni) {
  // AVX-512 has no `vpsignb`, and the CPUs that lack its VNNI slow down for wide multiplies.
  if (!has_vnni) vectors = X86Vectors::avx2;
  const std::tuple key(coding, vectors, has_vnni);
  auto& all = lasting([] { return std::map<std::tuple<Coding, X86Vectors, bool>, GeneratedSet>(); });
  std::unique_lock lock(fork_safe_mutex<GeneratedSet>());
  if (const auto found = all.find(key); found != all.end()) return found->second.kernels;
  lock.unlock();  // Taking and returning pages needs a lock of its own.
  GeneratedSet set = generate_set(coding, vectors, has_vnni);
  const std::lock_guard relock(fork_safe_mutex<GeneratedSet>());
  return all.try_emplace(key, std::move(set)).first->second.kernels;
}

}  // namespace tilery::detail::quantized
