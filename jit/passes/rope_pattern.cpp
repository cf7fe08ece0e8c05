#include "jit/passes/rope_pattern.hpp"

#include <algorithm>
#include <vector>

#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"

namespace tilery::detail::patterns {
namespace {

bool is_joined_along_rows(const Match& match) {
  const Value joined = match.value("joined");
  const auto spans_row = [&](const char* name) {
    if (!std::holds_alternative<ValueId>(match.captures.at(name))) return false;
    const Value factor = match.value(name);
    return factor.rank() > 0 && factor.extents.back().valid == joined.extents.back().valid;
  };
  const auto is_plain_piece = [&](ValueId id) {
    const Value& piece = match.graph()[id];
    return piece.dtype == joined.dtype && match.graph().exprs.as_constant(piece.extents.back().valid).has_value();
  };
  const auto& pieces = std::get<std::vector<ValueId>>(match.captures.at("pieces"));
  return std::get<std::int64_t>(match.captures.at("dim")) == joined.rank() - 1 && pieces.size() == 2 &&
         std::ranges::all_of(pieces, is_plain_piece) && spans_row("x") && spans_row("cos") && spans_row("sin");
}

Tensor rotate_each_piece(const Match& match) {
  std::vector<Tensor> rotated;
  Int start = 0;
  for (const ValueId id : std::get<std::vector<ValueId>>(match.captures.at("pieces"))) {
    const Tensor piece = Trace::current({}).wrap(id, {});
    const auto beside = [&](const char* name) { return narrow(match.tensor(name), -1, start, piece.valid_shape(-1)); };
    rotated.push_back(beside("x") * beside("cos") + piece * beside("sin"));
    start += piece.valid_shape(-1);
  }
  return cat(rotated, {.dim = -1});
}

}  // namespace

Rewrite rope_by_pieces() {
  const Pattern joined =
      capture("joined", result_of(cat_op, {{"tensors", capture("pieces")}, {"dim", capture("dim")}}));
  const Pattern kept = result_of(mul_op, {{"a", capture("x")}, {"b", capture("cos")}});
  return {commuted(add_op, kept, commuted(mul_op, joined, capture("sin"))), is_joined_along_rows, rotate_each_piece};
}

}  // namespace tilery::detail::patterns
