// The math functions. Include this where operators-inl.hpp is in scope, inside an unnamed namespace.
//
// Each must keep its accuracy when `mul_add` rounds twice, as it does on CPUs without FMA. `exact_mul_add`, which the
// includer defines, never rounds its product, and is slow there. A NaN that a formula returns is an argument's or the
// standard one, which lets the rounding to bf16 skip its test.

// From scripts/fit_polynomials.py, lowest power first.
constexpr std::array exp_terms = {0.999999702F, 0.499991477F, 0.166676521F, 0.04189815F, 0.00828932971F};
constexpr std::array expm1_terms = {0.49999997F, 0.166665465F, 0.0416674353F, 0.00836625788F, 0.00138706458F};
constexpr std::array exp2_terms = {0.693147004F, 0.240222469F, 0.0555071123F, 0.00967129413F, 0.00132694072F};
constexpr std::array log_terms = {-0.499999911F, 0.333339483F, -0.250017822F, 0.199621335F,
                                  -0.165700614F, 0.14917165F,  -0.143101022F, 0.0873971432F};
constexpr std::array sin_terms = {-0.166666538F, 0.00833210163F, -0.000195067958F};
constexpr std::array cos_terms = {-0.5F, 0.0416666456F, -0.0013887299F, 2.44302028e-05F};
constexpr std::array erf_terms = {0.128379166F,  -0.37612626F,    0.112835787F,   -0.0268533472F,
                                  0.0051871622F, -0.00079978531F, 7.80690316e-05F};
constexpr std::array erfc_terms = {-2.66841674F,   -3.80721498F,  -1.21650302F,
                                   -0.0592258126F, 0.0130570224F, -0.00167071563F};
constexpr std::array gelu_terms = {1.09050775F,     0.108761482F,   0.0488239713F,    0.00941907521F, 0.00100587297F,
                                   0.000163816017F, 9.1515547e-05F, -1.57209797e-05F, 3.03985394e-06F};

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float log2_e = std::numbers::log2e_v<float>;
constexpr int exponent_bias = 127;
constexpr int fraction_bits = 23;

// The leading pieces of these two are so short that their products with a whole multiplier are exact.
constexpr std::array ln2_pieces = {0.693359375F, static_cast<float>(std::numbers::ln2 - 0.693359375)};
constexpr std::array half_pi_pieces = {0x1.92p0F, 0x1.fcp-12F, -0x1.58p-21F, 0x1.1p-30F, 0x1.68p-39F, 0x1.84698ap-48F};

template <std::size_t count>
Floats polynomial(Floats x, const std::array<float, count>& terms, float scale = 1) {
  Floats sum = terms.back() * scale;
#pragma GCC unroll 16
  for (std::size_t done = 1; done < count; ++done) sum = mul_add(sum, x, terms[count - 1 - done] * scale);
  return sum;
}

Floats squared(Floats x) { return x * x; }

/// The whole number nearest to a product.
struct Nearest {
  Floats value;
  Ints biased;  ///< Its low bits hold the number plus a bias.
};

// At 1.5 * 2^23 a float has no fraction, so the addition rounds.
Nearest nearest(Floats x, float factor, int bias) {
  const float shifter = 0x1.8p23F + static_cast<float>(bias);
  const Floats sum = factor == 1 ? x + shifter : mul_add(x, factor, shifter);
  return {sum - shifter, bits_of(sum)};
}

template <std::size_t count>
Floats subtract_multiple(Floats x, Floats multiplier, const std::array<float, count>& pieces) {
#pragma GCC unroll 16
  for (const float piece : pieces) x = mul_add(multiplier, -piece, x);
  return x;
}

/// 0 for a biased exponent of 0, and infinity for 255.
Floats power_of_two(Ints biased) { return from_bits(biased << fraction_bits); }

/// Scales in two steps, so that subnormals are rounded once. At the low end both factors are 0, which spares masked
/// attention scores the slow underflow of some CPUs.
Floats scale_fully(Floats fraction, Ints twice_biased) {
  const Ints half = shift_unsigned(twice_biased, 1);
  return fraction * power_of_two(half) * power_of_two(twice_biased - half);
}

Floats exp_near_zero(Floats r, float scale = 1) { return mul_add(polynomial(r, exp_terms, scale), r, scale); }
Floats exp2_near_zero(Floats r) { return mul_add(polynomial(r, exp2_terms), r, 1); }
Floats expm1_near_zero(Floats r) { return mul_add(r * r, polynomial(r, expm1_terms), r); }

/// 2^x for x in [-127, 128], where the ends give 0 and infinity.
Floats exp2_of_normal(Floats x) {
  const Nearest n = nearest(x, 1, exponent_bias);
  return exp2_near_zero(x - n.value) * power_of_two(n.biased);
}

// With no overflow to reach, one factor 2^(n + 32) covers the subnormals.
Floats exp_of_nonpositive(Floats x) {
  x = at_least(x, -110);
  const Nearest n = nearest(x, log2_e, exponent_bias + 32);
  return exp_near_zero(subtract_multiple(x, n.value, ln2_pieces), 0x1p-32F) * power_of_two(n.biased);
}

/// 1 + exp(-x). It is infinite from x = -88.4 down, where the sigmoid is subnormal.
template <class NearZero>
Floats sigmoid_divisor(Floats x, const NearZero& exp_of_rest) {
  const Floats negated = -clamp(x, -89, 88);
  const Nearest n = nearest(negated, log2_e, exponent_bias);
  return mul_add(exp_of_rest(subtract_multiple(negated, n.value, ln2_pieces)), power_of_two(n.biased), 1);
}

Floats with_sign_of(Floats x, Floats magnitude) { return from_bits(bits_of(magnitude) | (bits_of(x) & sign_bit)); }

/// x = 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
struct Logarithm {
  Floats exponent, log_of_m;
};

/// x = 2^exponent * (1 + f), with the same m.
struct Normalised {
  Floats exponent, f;
};

Normalised normalise(Floats x) {
  const Mask subnormal = less(x, std::numeric_limits<float>::min());
  const Ints bits = bits_of(select(subnormal, x * 0x1p23F, x));
  const Ints exponent = (bits - std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2)) >> fraction_bits;
  return {to_floats(exponent - (subnormal & 23)), from_bits(bits - (exponent << fraction_bits)) - 1};
}

Logarithm split_logarithm(Floats x) {
  const auto [exponent, f] = normalise(x);
  return {exponent, mul_add(f * f, polynomial(f, log_terms), f)};
}

Floats natural(Logarithm parts) {
  return mul_add(parts.exponent, ln2_pieces[0], mul_add(parts.exponent, ln2_pieces[1], parts.log_of_m));
}

Floats with_log_limits(Floats x, Floats logarithm) {
  const Floats of_any = select(less(x, infinity), select(equal(x, 0), -infinity, logarithm), x);
  return select(less(x, 0), std::numeric_limits<float>::quiet_NaN(), of_any);
}

/// sin(|x| + quarter_turns * pi / 2) for |x| below `huge_angle`.
Floats turned_sine(Floats x, int quarter_turns) {
  const Nearest n = nearest(abs(x), 2 * std::numbers::inv_pi_v<float>, quarter_turns);
  const Floats r = subtract_multiple(abs(x), n.value, half_pi_pieces);
  const Floats square = r * r;
  const Floats sine = mul_add(r * square, polynomial(square, sin_terms), r);
  const Floats cosine = mul_add(square, polynomial(square, cos_terms), 1);
  return from_bits(bits_of(select(equal(n.biased & 1, 0), sine, cosine)) ^ ((n.biased << 30) & sign_bit));
}

Floats exp(Floats x) {
  x = clamp(x, -176, 89);
  const Nearest n = nearest(x, log2_e, 2 * exponent_bias);
  return scale_fully(exp_near_zero(subtract_multiple(x, n.value, ln2_pieces)), n.biased);
}

Floats exp2(Floats x) {
  x = clamp(x, -254, 129);
  const Nearest n = nearest(x, 1, 2 * exponent_bias);
  return scale_fully(exp2_near_zero(x - n.value), n.biased);
}

// Works at half scale, since 2^n itself may overflow where the result does not.
Floats expm1(Floats x) {
  const Floats bounded = clamp(x, -20, 89);
  const Nearest n = nearest(bounded, log2_e, exponent_bias - 1);
  const Floats scale = power_of_two(n.biased);
  const Floats half = mul_add(scale, expm1_near_zero(subtract_multiple(bounded, n.value, ln2_pieces)), scale - 0.5F);
  return select(less(abs(x), 0x1p-30F), x, half + half);
}

Floats log(Floats x) { return with_log_limits(x, natural(split_logarithm(x))); }

Floats log2(Floats x) {
  const Logarithm parts = split_logarithm(x);
  return with_log_limits(x, mul_add(parts.log_of_m, log2_e, parts.exponent));
}

Floats log1p(Floats x) {
  const Floats sum = x + 1;
  Logarithm parts = split_logarithm(sum);
  parts.log_of_m = parts.log_of_m + (x - (sum - 1)) / sum;  // Puts back what the sum rounded off.
  return select(equal(x, 0), x, with_log_limits(sum, natural(parts)));
}

// These two hold below `huge_angle`.
Floats sin(Floats x) { return from_bits(bits_of(turned_sine(x, 0)) ^ (bits_of(x) & sign_bit)); }
Floats cos(Floats x) { return turned_sine(x, 1); }

// e / (e + 2) with e = expm1(2|x|). One piece of ln 2 is enough, as tanh flattens faster than that error grows.
Floats tanh(Floats x) {
  const Floats magnitude = at_most(abs(x), 10);
  const Floats twice = magnitude + magnitude;
  const Nearest n = nearest(twice, log2_e, exponent_bias);
  const Floats scale = power_of_two(n.biased);
  const Floats e = mul_add(scale, expm1_near_zero(mul_add(n.value, -std::numbers::ln2_v<float>, twice)), scale - 1);
  return with_sign_of(x, e / (e + 2));
}

Floats erf(Floats x) {
  const Floats magnitude = at_most(abs(x), 4);
  const Floats below_one = mul_add(magnitude, polynomial(magnitude * magnitude, erf_terms), magnitude);
  const Floats from_one = 1 - exp2_of_normal(polynomial(magnitude - 1, erfc_terms));
  return with_sign_of(x, select(less(magnitude, 1), below_one, from_one));
}

Floats sigmoid(Floats x) {
  return 1 / sigmoid_divisor(x, [](Floats r) { return expm1_near_zero(r) + 1; });
}

Floats silu(Floats x) {
  return x / sigmoid_divisor(x, [](Floats r) { return exp_near_zero(r); });
}

// relu(x) - |x| * P(Z > |x|). That probability is one over the eighth power of a polynomial, which overflows to give
// exact limits.
Floats gelu(Floats x) {
  const Floats root = polynomial(abs(x), gelu_terms);
  return at_least(x, 0) - abs(x) / squared(squared(squared(root)));
}

// (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)).
Floats gelu_tanh(Floats x) {
  constexpr double slope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * std::numbers::log2e;
  const Floats exponent = x * mul_add(x * x, static_cast<float>(slope * 0.044715), static_cast<float>(slope));
  return x / (exp2_of_normal(clamp(exponent, -127, 128)) + 1);
}

// The rounded quotient is at most one too high, and the product's difference from `a` is always a float.
Floats short_fmod(Floats a, Floats b) {
  const Floats rest = exact_mul_add(-to_floats(to_ints(abs(a) / abs(b))), abs(b), abs(a));
  return with_sign_of(a, select(less(rest, 0), rest + abs(b), rest));
}

#include "jit/vector/power-inl.hpp"

template <Floats (*function)(Floats)>
Floats of_first(Floats x, Floats /*unused*/) {
  return function(x);
}

/// In the order of `Formula`.
constexpr std::array formulas = {of_first<exp>,       of_first<exp_of_nonpositive>,
                                 of_first<exp2>,      of_first<expm1>,
                                 of_first<log>,       of_first<log2>,
                                 of_first<log1p>,     of_first<sin>,
                                 of_first<cos>,       of_first<tanh>,
                                 of_first<erf>,       of_first<sigmoid>,
                                 of_first<silu>,      of_first<gelu>,
                                 of_first<gelu_tanh>, power,
                                 short_fmod};
