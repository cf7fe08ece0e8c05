#include "runtime/verify/report.hpp"

#include "runtime/verify/mismatch.hpp"

namespace tilery {

Report compare(const Array& got, const Array& golden, const Tolerance& tolerance) {
  const std::optional<detail::Mismatch> mismatch = detail::find_mismatch("the array", got, golden, tolerance);
  if (!mismatch) return {.json = detail::to_json({})};
  return {false, to_text(*mismatch), detail::to_json({&*mismatch, 1})};
}

}  // namespace tilery
