#include "runtime/verify/op_call.hpp"

#include "runtime/verify/views.hpp"

namespace tilery::detail {

Array OpCall::box() const {
  return box_view(tensor("x"), extents("offsets"), extents("shape"), node.get<Sizes>("steps"),
                  node.get<Sizes>("dropped"));
}

Array OpCall::operand(const Argument& argument, DType dtype) const {
  if (const auto* id = std::get_if<ValueId>(&argument)) {
    return plane[*id].dtype() == dtype ? plane[*id] : plane[*id].to(dtype);
  }
  if (const auto* truth = std::get_if<bool>(&argument)) return rank_0(*truth).to(dtype);
  if (const auto* whole = std::get_if<std::int64_t>(&argument)) return rank_0(*whole).to(dtype);
  if (const auto* later = std::get_if<Extent>(&argument))
    return rank_0(integers.get(later->valid, node.where)).to(dtype);
  const double real = std::get<double>(argument);
  if (dtype == boolean) return rank_0(real != 0);
  // Tracing has checked that a float for an integer dtype is whole and fits.
  return (is_float(dtype) ? rank_0(static_cast<float>(real)) : rank_0(static_cast<std::int64_t>(real))).to(dtype);
}

}  // namespace tilery::detail
