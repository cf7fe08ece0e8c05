// The part of formulas-inl.hpp for `pow`. It is 2^(y * log2(x)), whose exponent needs some 32 bits, and so is kept as
// a sum of two floats. The result is close enough that a power which is a float comes out exactly.

struct Wide {
  Floats high, low;
};

/// Exact if `large` is 0 or the larger.
Wide wide_sum(Floats large, Floats small) {
  const Floats sum = large + small;
  return {sum, (large - sum) + small};
}

Wide wide_product(Floats a, Floats b) {
  const Floats product = a * b;
  return {product, exact_mul_add(a, b, -product)};
}

Wide times(Wide a, Floats b) {
  const Wide product = wide_product(a.high, b);
  return {product.high, mul_add(a.low, b, product.low)};
}

Wide times_constant(Wide a, double b) {
  const auto leading = static_cast<float>(b);
  const Wide product = times(a, leading);
  return {product.high, mul_add(a.high, static_cast<float>(b - leading), product.low)};
}

// ln(1 + f) is 2 * atanh(s) with s = f / (2 + f). Three times that series starts with two whole coefficients.
Wide wide_log2(Floats x) {
  const auto [exponent, f] = normalise(x);
  const Floats inverse = 1 / (f + 2), s = f * inverse;
  const Floats rest_of_s = exact_mul_add(-s, f, f - (s + s)) * inverse;
  const Wide square = wide_product(s, s), cube = times(square, s), thrice = wide_sum(s + s, s);
  const Floats later =
      cube.high * square.high * polynomial(square.high, std::array{3 / 5.0F, 3 / 7.0F, 3 / 9.0F, 3 / 11.0F});
  Wide series = wide_sum(thrice.high, cube.high);
  series.low = mul_add(rest_of_s, mul_add(square.high, 3, 3), series.low + thrice.low + cube.low) + later;
  const Wide fraction = times_constant(series, 2 * std::numbers::log2e / 3), total = wide_sum(exponent, fraction.high);
  return {total.high, total.low + fraction.low};
}

Floats wide_exp2(Wide x) {
  constexpr std::array taylor = {1 / 2.0F, 1 / 6.0F, 1 / 24.0F, 1 / 120.0F, 1 / 720.0F, 1 / 5040.0F, 1 / 40320.0F};
  const Floats bounded = clamp(x.high, -254, 129);
  const Nearest n = nearest(bounded, 1, 2 * exponent_bias);
  const Wide q = times_constant(wide_sum(bounded - n.value, clamp(x.low, -0.1F, 0.1F)), std::numbers::ln2);
  const Wide start = wide_sum(1, q.high);
  const Floats rest = mul_add(q.high * q.high, polynomial(q.high, taylor), mul_add(q.low, start.high, start.low));
  return scale_fully(start.high + rest, n.biased);
}

Floats power(Floats x, Floats y) {
  const Floats size = abs(x);
  // At this bound the power of any base but 1 is 0 or infinite.
  Wide exponent = times(wide_log2(size), clamp(y, -0x1p40F, 0x1p40F));
  const Mask is_ordinary = less(0, size) & less(size, infinity);
  exponent.high = select(is_ordinary, exponent.high, select(equal(size, 0), -infinity, size) * y);
  const Floats near_y = clamp(y, -0x1p24F, 0x1p24F);  // From there on every float is even.
  const Ints whole = to_ints(near_y);
  const Mask is_whole = equal(to_floats(whole), near_y);
  const Floats result = from_bits(bits_of(wide_exp2(exponent)) | (bits_of(x) & is_whole & (whole << 31)));
  const Floats defined = select(less(x, 0) & is_ordinary & ~is_whole, std::numeric_limits<float>::quiet_NaN(), result);
  return select(equal(y, 0) | equal(x, 1), 1, defined);
}
