#pragma once

#include <optional>
#include <string>

#include "common.hpp"

namespace tilery::detail::kernels {

/// The keys or the values of one sequence and head.
struct CachedRows {
  Tensor data;           ///< `[length, depth]`, or `[pages, page_size, depth]`
  OptionalTensor pages;  ///< The page that holds each run of `page_size` rows.
  std::optional<std::string> format;
  DType dtype;  ///< That of the queries.
  Int length;

  /// A tile, which must have a bound. Products convert it as they read it.
  [[nodiscard]] Tensor operator()(const Slice& rows) const {
    const Tensor stored = pages ? gathered(*pages, rows) : data(rows);
    if (format) return dequantize(stored, *format, {.dtype = dtype});
    return stored.dtype() == dtype ? stored : cast(stored, dtype);
  }

 private:
  /// Pages are short, so one product on a copy in local memory takes the place of many small ones.
  [[nodiscard]] Tensor gathered(const Tensor& table, const Slice& rows) const {
    const Int size = data.valid_shape(1);
    const Tensor tile = empty({rows.bound, data.valid_shape(2)}, data.dtype());
    for (Int i : loop(rows.start / size, ceil_div(rows.stop, size), {.name = "pages"})) {
      const Int page = table(i).item(), first = max(i * size, rows.start), end = min((i + 1) * size, rows.stop);
      require(page >= 0 && page < data.valid_shape(0), "block_table holds {}, but there are {} pages", page,
              data.valid_shape(0));
      tile(Slice{first - rows.start, end - rows.start}) = data(page, Slice{first - i * size, end - i * size});
    }
    return tile(Slice{0, rows.stop - rows.start, rows.bound});
  }
};

/// The keys or the values of all sequences, dense or in pages, and as floats or as quantised blocks.
struct KvCache {
  Tensor data;  ///< `[batch, heads, length, depth]`, or with a block table `[pages, heads, page_size, depth]`
  OptionalTensor block_table{};
  std::optional<std::string> format{};
  Int depth = data.valid_shape(3);  ///< In values.

  [[nodiscard]] Int heads() const { return data.valid_shape(1); }
  [[nodiscard]] Int capacity() const { return data.valid_shape(2) * (block_table ? block_table->valid_shape(1) : 1); }

  [[nodiscard]] CachedRows rows(const Int& b, const Int& head, const Int& length, DType dtype) const {
    if (block_table) return {data(all, head), (*block_table)(b), format, dtype, length};
    const Tensor own = data(b, head, Slice{0, length});
    return {own, std::nullopt, format, dtype, own.valid_shape(0)};
  }
};

}  // namespace tilery::detail::kernels
