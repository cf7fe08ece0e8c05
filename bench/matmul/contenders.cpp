#include "bench/matmul/contenders.hpp"

#include <tilery/tilery.hpp>

namespace tilery::bench {

Signature signature_of(const Shape& shape) {
  const std::vector<Dim> fixed(shape.batch > 1 ? 3 : 2, Static);
  std::vector<Dim> a = fixed, out = fixed;
  a.end()[shape.transpose_a ? -1 : -2] = out.end()[-2] = "rows";
  return {input("a", a), shape.constant ? constant("b", fixed) : input("b", fixed), output("out", out)};
}

Contender calling(const Problem& problem, const std::string& name, const Kernel& kernel) {
  return {name, [&problem, kernel] { kernel(problem.left, problem.right, problem.result); }, problem.operations()};
}

Contender whole_tensor(const Problem& problem, const std::string& backend) {
  const auto multiply = [&problem](const Tensor& a, const Tensor& b, Tensor out) {
    const Tensor weights = is_float(a.dtype()) && b.dtype() != a.dtype() ? cast(b, a.dtype()) : b;
    out(all) = matmul(a, weights, {.transpose_a = problem.transpose_a, .transpose_b = problem.transpose_b});
  };
  Kernel kernel = jit("whole_tensor", multiply, signature_of(problem));
  if (!backend.empty()) kernel.set_option("backend", backend);
  return calling(problem, "Tilery", kernel);
}

Contender checked(const Problem& problem, Contender contender) {
  if (!problem.is_solved_by(contender.run))
    throw Error("{} gives a wrong result for {}", contender.name, problem.name());
  return contender;
}

}  // namespace tilery::bench
