// The primitives as operators. Include this inside a namespace that has `Floats`, `Ints`, `Mask`, `primitive`,
// `shifted`, `bits_of` and `from_bits`: those of values.hpp, which build nodes, or those of a Highway target.

inline constexpr std::int32_t sign_bit = INT32_MIN;

inline Ints operator+(Ints a, Ints b) { return primitive<Ints, Op::add_i32>(a, b); }
inline Ints operator-(Ints a, Ints b) { return primitive<Ints, Op::sub_i32>(a, b); }
inline Ints operator*(Ints a, Ints b) { return primitive<Ints, Op::mul_i32>(a, b); }
inline Ints operator&(Ints a, Ints b) { return primitive<Ints, Op::bit_and>(a, b); }
inline Ints operator|(Ints a, Ints b) { return primitive<Ints, Op::bit_or>(a, b); }
inline Ints operator^(Ints a, Ints b) { return primitive<Ints, Op::bit_xor>(a, b); }
inline Ints operator~(Ints a) { return a ^ -1; }
inline Ints operator-(Ints a) { return 0 - a; }
inline Ints operator<<(Ints a, Ints count) { return primitive<Ints, Op::shift_left>(a, count); }
inline Ints operator>>(Ints a, Ints count) { return primitive<Ints, Op::shift_right_signed>(a, count); }
inline Ints operator<<(Ints a, int count) { return shifted<Op::shift_left>(a, count); }
inline Ints operator>>(Ints a, int count) { return shifted<Op::shift_right_signed>(a, count); }
inline Ints shift_unsigned(Ints a, int count) { return shifted<Op::shift_right>(a, count); }
inline Ints shift_unsigned(Ints a, Ints count) { return primitive<Ints, Op::shift_right>(a, count); }
inline Ints minimum(Ints a, Ints b) { return primitive<Ints, Op::min_i32>(a, b); }
inline Ints maximum(Ints a, Ints b) { return primitive<Ints, Op::max_i32>(a, b); }
inline Ints select(Mask condition, Ints a, Ints b) { return primitive<Ints, Op::select>(condition, a, b); }
inline Mask equal(Ints a, Ints b) { return primitive<Mask, Op::eq_i32>(a, b); }
inline Mask less(Ints a, Ints b) { return primitive<Mask, Op::gt_i32>(b, a); }
inline Mask less_equal(Ints a, Ints b) { return ~less(b, a); }
inline Mask is_nonzero(Ints a) { return ~equal(a, 0); }
inline Ints abs(Ints a) { return maximum(a, -a); }

inline Floats operator+(Floats a, Floats b) { return primitive<Floats, Op::add_f32>(a, b); }
inline Floats operator-(Floats a, Floats b) { return primitive<Floats, Op::sub_f32>(a, b); }
inline Floats operator*(Floats a, Floats b) { return primitive<Floats, Op::mul_f32>(a, b); }
inline Floats operator/(Floats a, Floats b) { return primitive<Floats, Op::div_f32>(a, b); }
inline Floats operator-(Floats a) { return from_bits(bits_of(a) ^ sign_bit); }
inline Floats mul_add(Floats a, Floats b, Floats c) { return primitive<Floats, Op::mul_add>(a, b, c); }
inline Floats sqrt(Floats a) { return primitive<Floats, Op::sqrt>(a); }
inline Floats abs(Floats a) { return from_bits(bits_of(a) & ~sign_bit); }
inline Floats minimum(Floats a, Floats b) { return primitive<Floats, Op::minimum_f32>(a, b); }
inline Floats maximum(Floats a, Floats b) { return primitive<Floats, Op::maximum_f32>(a, b); }
// These keep a NaN in `x`. Their bounds are not NaN.
inline Floats at_least(Floats x, float low) { return primitive<Floats, Op::max_f32>(Floats(low), x); }
inline Floats at_most(Floats x, float high) { return primitive<Floats, Op::min_f32>(Floats(high), x); }
inline Floats clamp(Floats x, float low, float high) { return at_most(at_least(x, low), high); }
inline Floats select(Mask condition, Floats a, Floats b) { return primitive<Floats, Op::select>(condition, a, b); }
inline Mask equal(Floats a, Floats b) { return primitive<Mask, Op::eq_f32>(a, b); }
inline Mask less(Floats a, Floats b) { return primitive<Mask, Op::lt_f32>(a, b); }
inline Mask less_equal(Floats a, Floats b) { return primitive<Mask, Op::le_f32>(a, b); }
inline Mask is_nonzero(Floats a) { return primitive<Mask, Op::ne_f32>(a, Floats(0)); }
inline Mask is_nan(Floats a) { return primitive<Mask, Op::ne_f32>(a, a); }
inline Floats to_floats(Ints a) { return primitive<Floats, Op::from_i32>(a); }
inline Ints to_ints(Floats a) { return primitive<Ints, Op::to_i32>(a); }
