#include "jit/matmul/matmul.hpp"

#include "dsl/error.hpp"
#include "jit/matmul/engine.hpp"
#include "jit/matmul/quantized/engine.hpp"

namespace tilery::detail {

std::shared_ptr<const MatmulKernel> compile_matmul(const MatmulType& type, const Target& target) {
  if (type.is_quantized()) return quantized::make_engine(type, target);
  const auto is_byte = [](DType dtype) { return dtype == i8 || dtype == u8; };
  if (!(is_float(type.a) && is_float(type.b)) && !(is_byte(type.b) && (is_float(type.a) || is_byte(type.a)))) {
    throw Error("matmul: cannot multiply {} by {}", type.a, type.b);
  }
  return make_matmul_engine(type, target.micro_kernels(type));
}

}  // namespace tilery::detail
