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

constexpr MoveKind quantized_kinds[] = {{"quantize", play_quantize, 1}, {"quantized matmul", play_quantized_matmul, 2}};

}  // namespace

std::span<const MoveKind> quantized_moves() { return quantized_kinds; }

}  // namespace tilery::fuzz
