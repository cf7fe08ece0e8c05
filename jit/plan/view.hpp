// Strided memory whose extents and strides are expressions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dsl/graph.hpp"

namespace tilery::detail {

enum class BufferId : std::int32_t { none = -1 };

struct View {
  struct Dim {
    Expr extent;
    Expr stride;
    bool operator==(const Dim&) const = default;
  };

  /// Without a buffer nothing is read: an element is its own offset. That serves `arange` and run-time scalars.
  BufferId buffer = BufferId::none;
  DType dtype = f32;
  Expr offset = Expr::none;  ///< In elements, like the strides.
  std::vector<Dim> dims{};
  const Node* box = nullptr;  ///< A `window` or `store` whose box holds all of these elements, if one is known.

  [[nodiscard]] int rank() const { return static_cast<int>(dims.size()); }
  [[nodiscard]] std::vector<Expr> extents() const;
  /// What one unit of the offset adds to the address.
  [[nodiscard]] int element_bytes() const { return buffer == BufferId::none ? 1 : size_of(dtype); }

  /// Whether both are the same elements in the same order. The extents are taken to agree.
  [[nodiscard]] bool is_same_as(const View& other) const;
};

/// All of a row-major buffer.
[[nodiscard]] View dense_view(ExprPool& exprs, BufferId buffer, DType dtype, std::span<const Expr> extents);

/// False only if the two are proven to share no element.
[[nodiscard]] bool may_overlap(ExprPool& exprs, const View& a, const View& b);

/// Skips `count` elements along a dim, and leaves `extent` of them, `step` apart.
void advance(ExprPool& exprs, View& view, std::size_t dim, Expr count, Expr extent, std::int64_t step = 1);

/// The box of a `window` or `store` node within `base`.
[[nodiscard]] View box_view(ExprPool& exprs, View base, const Node& node);

/// A view with the extents `from`, stretched to `to` by NumPy's rule.
[[nodiscard]] View broadcast(ExprPool& exprs, View view, const Extents& from, const Extents& to);

/// Drops the dims whose extent is the constant 1.
[[nodiscard]] View squeezed(const ExprPool& exprs, View view);
[[nodiscard]] std::vector<Expr> squeezed(const ExprPool& exprs, const Extents& extents);

/// Puts such dims back, so that the view has these extents.
[[nodiscard]] View unsqueezed(ExprPool& exprs, View view, std::span<const Expr> extents);

/// The same elements in row-major order with other extents, if strides are proven to reach them.
[[nodiscard]] std::optional<View> reshaped(ExprPool& exprs, const View& view, std::span<const Expr> extents);

/// Merges dim `dim + 1` into dim `dim` in all of the views, which have equal extents, if the strides of each allow it.
bool merge_dims(ExprPool& exprs, std::span<View* const> views, std::size_t dim);

}  // namespace tilery::detail
