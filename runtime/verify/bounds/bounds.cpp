#include "runtime/verify/bounds/bounds.hpp"

namespace tilery::detail {
namespace {

Wholes truth_of(Reals x) {
  if (may_be_nan(x)) return {is_nan(x), 1};
  return {x.low > 0 || x.high < 0, x.low != 0 || x.high != 0};
}

}  // namespace

Bounds Bounds::empty(const Sizes& shape, DType dtype) {
  return {Array::empty(shape, wide_dtype(dtype)), Array::empty(shape, wide_dtype(dtype))};
}

Bounds Bounds::unknown(const Sizes& shape, DType dtype) {
  const Bounds one = empty({}, dtype);
  is_float(dtype) ? one.set(0, any_real) : one.set(0, range_of(dtype));
  return one.map([&](const Array& end) { return expanded(end, shape).to(is_float(dtype) ? f32 : dtype); });
}

Bounds BoundsCall::operand(const Argument& argument, DType dtype, const Sizes& shape) const {
  if (is_float(dtype) || !std::holds_alternative<ValueId>(argument)) {
    const DType held = is_float(dtype) ? f32 : dtype;
    return Bounds{low.operand(argument, held), high.operand(argument, held)}.wide(shape);
  }
  const ValueId id = std::get<ValueId>(argument);
  const Bounds x = Bounds{low.plane[id], high.plane[id]}.wide(shape);
  if (low.graph[id].dtype == dtype) return x;
  const Bounds y = Bounds::empty(shape, dtype);
  for (std::int64_t i = 0; i < x.low.size(); ++i) {
    y.set(i, x.low.dtype() == f32 ? truth_of(x.at<Reals>(i)) : wrapped_to(x.at<Wholes>(i), dtype));
  }
  return y;
}

}  // namespace tilery::detail
