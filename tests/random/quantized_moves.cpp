// The moves on block-quantised data.
#include <algorithm>
#include <string>

#include "tests/random/author.hpp"

namespace tilery::fuzz {
namespace {

using namespace detail;

/// Floats with rows of `length`, made from an earlier value if there is room for that.
Tensor rows_of_length(Author& author, std::int64_t length) {
  const Tensor x = author.take(TypeClass::floating);
  if (x.rank() < 3 && author.room(x.valid_shape()) >= length)
    return unsqueeze(x, -1) * author.new_input({length}, x.dtype());
  return author.new_input({author.some_length(std::max<std::int64_t>(author.room({length}), 3)), length}, x.dtype());
}

void play_quantize(Author& author, const Move& /*move*/) {
  const std::string format = author.one_of({"q8_0", "q4_0"});
  const Tensor blocks = quantize(rows_of_length(author, author.one_of({32, 64})), format);
  author.give(author.one_in(2) ? blocks : dequantize(blocks, format, {author.some_dtype(TypeClass::floating)}));
}

void play_quantized_matmul(Author& author, const Move& /*move*/) {
  const BlockSize size = block_sizes[author.below(std::ssize(block_sizes))];
  const std::string format(size.name);
  const int blocks = 1 + author.below(size.values == 32 ? 3 : 1);
  const Tensor a = rows_of_length(author, std::int64_t{blocks} * size.values);
  const Int n = author.some_length(40);
  // Bytes below 64 make no scale that is not finite.
  const Tensor b = author.window(
      author.new_place({n, blocks * size.bytes}, u8, author.one_of({Role::constant, Role::input}), /*limit=*/64));
  const int kind = author.below(5);
  if (kind == 3) return author.give(matmul(a, dequantize(b, format), {.transpose_b = true}));
  if (kind == 4) return author.give(matmul(a, transpose(dequantize(b, format, {a.dtype()}), 0, 1)));
  QuantizedMatmulOptions options;
  if (kind != 0) options.a_format = "q8_0";
  if (author.one_in(3)) options.bias.emplace(author.as(author.broadcasting_to({n}), TypeClass::floating));
  author.give(quantized_matmul(a, b, format, options));
}

void play_group_scales(Author& author, const Move& /*move*/) {
  const int groups = 1 + author.below(3), size = author.one_of({4, 8, 12, 6});
  const Tensor a = rows_of_length(author, std::int64_t{groups} * size);
  const Int n = author.some_length(40);
  const bool by_rows = author.one_in(2);
  const auto shaped = [&](int members) { return by_rows ? Shape{n, groups, members} : Shape{groups, members, n}; };
  const auto per_group = [&]() -> Operand {
    if (author.one_in(5)) return author.one_of({0.5, 3.0});
    return author.one_in(3) ? author.broadcasting_to(shaped(1))
                            : author.new_input(shaped(1), author.some_dtype(TypeClass::floating));
  };
  Tensor w = author.window(
      author.new_place(shaped(size), author.one_of({i8, u8}), author.one_of({Role::constant, Role::input})));
  w = cast(w, author.some_dtype(TypeClass::floating));
  const int kind = author.below(5);
  if (kind == 1 || kind == 2) w = kind == 1 ? w + per_group() : w - per_group();
  w = w * per_group();
  if (kind > 2) w = kind == 3 ? w + per_group() : w - per_group();
  author.give(
      matmul(a, reshape(w, by_rows ? Shape{n, groups * size} : Shape{groups * size, n}), {.transpose_b = by_rows}));
}

constexpr MoveKind quantized_kinds[] = {{"group scales", play_group_scales, 1},
                                        {"quantize", play_quantize, 1},
                                        {"quantized matmul", play_quantized_matmul, 2}};

}  // namespace

std::span<const MoveKind> quantized_moves() { return quantized_kinds; }

}  // namespace tilery::fuzz
