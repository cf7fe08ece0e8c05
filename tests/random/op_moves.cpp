// The moves that compute: elementwise ops, reductions and matmuls.
#include <algorithm>

#include "tests/random/author.hpp"

namespace tilery::fuzz {
namespace {

using namespace detail;

void play_unary(Author& author, const Move& /*move*/) {
  const OpSignature& op =
      *author.one_of({&neg_op,   &abs_op,         &sign_op,       &relu_op,  &ceil_op,  &floor_op,    &round_op,
                      &trunc_op, &bitwise_not_op, &reciprocal_op, &sqrt_op,  &rsqrt_op, &exp_op,      &exp2_op,
                      &expm1_op, &log_op,         &log2_op,       &log1p_op, &sin_op,   &cos_op,      &tanh_op,
                      &erf_op,   &sigmoid_op,     &silu_op,       &isnan_op, &isinf_op, &isfinite_op, &logical_not_op,
                      &gelu_op,  &leaky_relu_op,  &neg_op,        &relu_op,  &abs_op,   &tanh_op});
  const Tensor x = author.take(op.accepts);
  if (&op == &gelu_op) return author.give(gelu(x, {.approximate = author.one_of({"none", "tanh"})}));
  if (&op == &leaky_relu_op) return author.give(leaky_relu(x, {.negative_slope = author.one_of({0.01, 0.5, 2.0})}));
  // A tensor full of NaN would hide what later moves get wrong.
  const bool wants_positive = op.name.starts_with("log") || op.name.ends_with("sqrt");
  const bool is_tamed = wants_positive && op.gives == Gives::floating && x.dtype() != boolean && !author.one_in(6);
  author.give(apply_unary(op, is_tamed ? abs(x) + 0.5 : x));
}

Operand some_scalar(Author& author, bool may_be_real) {
  const int kind = author.below(4);
  if (kind == 3) return min(author.some_int(), 100);
  if (kind != 0 && may_be_real) return author.one_of({0.5, -1.25, 0.1, 1.0, 0.0, 3.0});
  return author.one_of({2, 1, 0, 3, 7});
}

void play_binary(Author& author, const Move& /*move*/) {
  const OpSignature& op =
      !author.one_in(2)
          ? *author.one_of({&add_op, &mul_op, &sub_op})
          : *author.one_of({&div_op,         &maximum_op,    &minimum_op,     &floor_divide_op, &remainder_op,
                            &fmod_op,        &pow_op,        &eq_op,          &ne_op,           &lt_op,
                            &le_op,          &gt_op,         &ge_op,          &logical_and_op,  &logical_or_op,
                            &bitwise_and_op, &bitwise_or_op, &bitwise_xor_op, &shift_left_op,   &shift_right_op,
                            &div_op,         &maximum_op,    &minimum_op});
  const bool divides = &op == &floor_divide_op || &op == &remainder_op || &op == &fmod_op;
  const bool takes_floats = op.accepts == TypeClass::any || op.accepts == TypeClass::number;
  const Tensor x = author.take(op.accepts);
  if (author.one_in(4)) {
    const Operand scalar = divides ? Operand(author.one_of({2, 3, 7})) : some_scalar(author, takes_floats);
    return author.give(!divides && author.one_in(3) ? apply_binary(op, scalar, x) : apply_binary(op, x, scalar));
  }
  const Tensor y = author.as(author.partner_of(x), op.accepts);
  if (divides && !is_float(y.dtype())) return author.give(apply_binary(op, x, y | 1));
  if (&op == &pow_op && is_float(x.dtype())) return author.give(pow(abs(x), y));
  author.give(!divides && author.one_in(2) ? apply_binary(op, y, x) : apply_binary(op, x, y));
}

void play_select(Author& author, const Move& /*move*/) {
  const Tensor x = author.take(TypeClass::number);
  const auto other = [&] {
    return author.one_in(2) ? author.broadcasting_to(x.valid_shape()) : some_scalar(author, true);
  };
  const Operand first = other(), second = other();
  const int kind = author.below(6);
  if (kind == 0) return author.give(clamp(x, {.min = first, .max = second}));
  if (kind == 1) return author.give(author.one_in(2) ? clamp(x, {.min = first}) : clamp(x, {.max = first}));
  const Tensor test = author.partner_of(x);
  const Tensor mask = test.dtype() == boolean ? test : test > 0;
  author.give(kind == 2 ? where(mask, first, second) : kind == 3 ? where(mask, first, x) : where(mask, x, first));
}

void play_cast(Author& author, const Move& /*move*/) {
  const Tensor x = author.take();
  if (author.one_in(8) && (x.dtype() == i32 || x.dtype() == i8 || x.dtype() == u8 || x.dtype() == f32)) {
    return author.give(bitcast(x, x.dtype() == i32 ? f32 : x.dtype() == f32 ? i32 : x.dtype() == i8 ? u8 : i8));
  }
  const DType dtype = author.one_in(2) ? author.some_dtype() : all_dtypes[author.below(all_dtypes.size())];
  author.give(cast(x, dtype, {.rounding = author.one_of({"trunc", "nearest_even", "floor", "ceil"})}));
}

void play_reduction(Author& author, const Move& /*move*/) {
  const OpSignature* op = author.one_of(
      {&sum_op, &amax_op, &amin_op, &mean_op, &sum_op, &prod_op, &var_op, &argmax_op, &argmin_op, &sum_op, &amax_op});
  const Tensor x = author.take(op->accepts, 1);
  const bool finds_position = op == &argmax_op || op == &argmin_op;
  const int kind = author.below(6);
  Numbers dims;
  for (int dim = 0; kind >= 4 && dim < x.rank(); ++dim) {
    if (kind == 5 || (!finds_position && author.one_in(2))) dims.push_back(dim);
  }
  if (dims.empty()) dims = {kind < 2 ? x.rank() - 1 : author.below(x.rank())};
  const bool may_be_empty =
      std::ranges::any_of(dims, [&](auto dim) { return author.situations.least(x.valid_shape(dim)) < 1; });
  if (may_be_empty && (finds_position || op == &amax_op || op == &amin_op)) op = &sum_op;
  const bool keepdim = author.one_in(2);
  const std::optional<Numbers> list = kind == 5 ? std::nullopt : std::optional(dims);
  const Tensor y = op == &var_op ? apply(*op, {x, list, keepdim, author.below(2)}) : apply(*op, {x, list, keepdim});
  author.give(y);
  if (keepdim && x.dtype() != boolean && author.one_in(3)) author.give(x - y);
}

void play_row_op(Author& author, const Move& /*move*/) {
  const int kind = author.below(7);
  const Tensor x = author.take(kind < 4 ? TypeClass::floating : kind == 4 ? TypeClass::any : TypeClass::number, 1);
  const std::int64_t dim = author.one_in(2) ? author.below(x.rank()) : -1;
  const auto factor = [&]() -> std::optional<Tensor> {
    if (author.one_in(2)) return author.as(author.exactly({x.valid_shape(-1)}), TypeClass::floating);
    return std::nullopt;
  };
  switch (kind) {
    case 0: return author.give(softmax(x, {dim}));
    case 1: return author.give(log_softmax(x, {dim}));
    case 2: return author.give(layer_norm(x, {.weight = factor(), .bias = factor()}));
    case 3: return author.give(rms_norm(x, {.weight = factor()}));
    case 4: return author.give(cumsum(x, {dim}));
    default: break;
  }
  const bool flag = author.one_in(2);
  const Sorted sorted =
      kind == 5 ? sort(x, {dim, flag}) : topk(x, min(author.some_int() + 1, x.valid_shape(dim)), {dim, flag});
  author.give(sorted.values);
  author.give(sorted.indices);
}

/// Bytes with an offset and a scale for each column, in the forms that a matmul can apply as it reads.
Tensor dequantised_weights(Author& author, const Shape& shape, bool is_transposed) {
  const DType bytes = author.one_of({i8, u8}), dtype = author.some_dtype(TypeClass::floating);
  const Tensor stored = author.window(author.new_place(shape, bytes, author.one_of({Role::input, Role::constant})));
  const auto per_column = [&]() -> Operand {
    const int kind = author.below(5);
    if (kind == 3) return author.one_of({0.5, 3.0});
    if (kind == 4 || shape.size() < 2) return author.broadcasting_to(shape);
    return author.new_input(is_transposed ? Shape{shape.end()[-2], 1} : Shape{shape.back()}, dtype);
  };
  const Tensor weights = cast(stored, dtype);
  const int kind = author.below(3);
  const Tensor shifted = kind == 0 ? weights : kind == 1 ? weights + per_column() : weights - per_column();
  return author.one_in(4) ? shifted : shifted * per_column();
}

Tensor right_operand(Author& author, const Shape& shape, bool is_exact, bool is_transposed) {
  const int kind = author.below(5);
  if (kind == 4 && !is_exact) return dequantised_weights(author, shape, is_transposed);
  const DType dtype = is_exact ? author.one_of({i8, u8}) : author.some_dtype(TypeClass::floating);
  if (kind == 2 || kind == 3) return author.window(author.new_place(shape, dtype, Role::constant));
  const Tensor b = author.exactly(shape);
  return (is_exact ? b.dtype() == i8 || b.dtype() == u8 : is_float(b.dtype())) ? b : cast(b, dtype);
}

void play_matmul(Author& author, const Move& /*move*/) {
  const Tensor taken = author.take(TypeClass::any, 1);
  const bool is_exact = taken.dtype() == i8 || taken.dtype() == u8;
  const Tensor a = is_exact ? taken : author.as(taken, TypeClass::floating);
  const bool is_column = author.one_in(12);
  MatmulOptions options{.transpose_a = a.rank() > 1 && author.one_in(4), .transpose_b = !is_column && author.one_in(3)};
  const int inner = a.rank() - (options.transpose_a ? 2 : 1);
  const Int k = a.valid_shape(inner);
  Shape shape, result = with_extent(a.valid_shape(), inner, 1);
  for (int dim = author.one_in(2) ? 0 : a.rank(); !is_column && dim < a.rank() - 2; ++dim) {
    shape.push_back(author.one_in(4) ? 1 : a.valid_shape(dim));
  }
  if (!is_column && a.rank() <= 2 && author.one_in(8))
    result.push_back(shape.emplace_back(author.some_length(std::min<std::int64_t>(author.room(result), 4))));
  shape.push_back(k);
  const std::int64_t longest =
      std::min({author.room(result), 4 * author.room(shape), 24 * author.room(a.valid_shape())});
  const Int n = author.some_length(longest);
  if (!is_column) shape.insert(shape.end() - (options.transpose_b ? 1 : 0), n);
  const Tensor b = right_operand(author, shape, is_exact, options.transpose_b);

  if (author.one_in(4)) options.out_dtype = author.some_dtype(TypeClass::floating);
  const bool gives_integers = is_exact && !options.out_dtype;
  if (author.one_in(5)) options.alpha = gives_integers ? Scalar(3) : Scalar(-0.375);
  if (!is_column && author.one_in(4)) {
    const Tensor bias = author.broadcasting_to({n});
    options.bias.emplace(gives_integers ? as_dtype(bias, i32) : author.as(bias, TypeClass::floating));
  }
  author.give(matmul(a, b, options));
}

/// Many operands and live values in one step, which is what makes an emitter spill.
void play_wide_sum(Author& author, const Move& /*move*/) {
  const Tensor x = author.take(TypeClass::number);
  if (author.room(x.valid_shape()) < 4) return;
  const bool reads_more = author.one_in(2);
  std::vector<Tensor> terms;
  for (int left = 3 + author.below(20); left > 0; --left) {
    terms.push_back(reads_more ? x + author.new_input(x.valid_shape(), x.dtype()) : x + left);
  }
  Tensor total = clone(x);
  for (const Tensor& term : terms) total = maximum(total, term);
  for (const Tensor& term : terms) total = total - term;
  author.give(total);
}

/// Products that feed sums, whose operands are constants, or die there, or live on: each is another form of FMA.
void play_multiply_adds(Author& author, const Move& /*move*/) {
  const Tensor x = author.take(TypeClass::floating);
  std::vector<Tensor> terms = {x, author.as(author.broadcasting_to(x.valid_shape()), TypeClass::floating)};
  const auto some_term = [&] { return terms.end()[-1 - author.below(std::ssize(terms))]; };
  const auto some_operand = [&] {
    return author.one_in(3) ? Operand(0.25 * (1 + author.below(7))) : Operand(some_term());
  };
  for (int left = 1 + author.below(12); left > 0; --left) {
    const Tensor factor = some_term(), product = factor * some_operand();
    const Operand addend = some_operand();
    const int kind = author.below(3);
    terms.push_back(kind == 0 ? add(product, addend) : kind == 1 ? sub(product, addend) : sub(addend, product));
  }
  Tensor total = clone(terms.back());
  for (std::size_t i = author.below(std::ssize(terms)); i + 1 < terms.size(); ++i) total = total - terms[i];
  author.give(total);
}

constexpr MoveKind computing_kinds[] = {
    {"binary", play_binary, 14}, {"unary", play_unary, 8},         {"select", play_select, 3},
    {"cast", play_cast, 5},      {"reduction", play_reduction, 9}, {"row op", play_row_op, 4},
    {"matmul", play_matmul, 7},  {"wide sum", play_wide_sum, 1},   {"multiply-adds", play_multiply_adds, 3}};

}  // namespace

std::span<const MoveKind> op_moves() { return computing_kinds; }

}  // namespace tilery::fuzz
