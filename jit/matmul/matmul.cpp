#include "jit/matmul/matmul.hpp"

#include "dsl/error.hpp"
#include "jit/backends/portable/matmul_kernels.hpp"
#include "jit/matmul/engine.hpp"
#if TILERY_X86
#include "jit/backends/x86/matmul_kernels.hpp"
#endif

namespace tilery::detail {

std::shared_ptr<const MatmulKernel> compile_matmul(const MatmulType& type, Backend backend) {
  const auto is_byte = [](DType dtype) { return dtype == i8 || dtype == u8; };
  if (!(is_float(type.a) && is_float(type.b)) && !(is_byte(type.b) && (is_float(type.a) || is_byte(type.a)))) {
    throw Error("matmul: cannot multiply {} by {}", type.a, type.b);
  }
  if (backend == Backend::highway) return make_matmul_engine(type, portable_micro_kernels(is_float(type.a)));
#if TILERY_X86
  if (backend == Backend::avx2 || backend == Backend::avx512) {
    return make_matmul_engine(type, x86_micro_kernels(best_x86_multiply(type, backend), backend));
  }
#endif
  throw Error("matmul: the {} back end has no compiled kernels in this build", name_of(backend));
}

}  // namespace tilery::detail
