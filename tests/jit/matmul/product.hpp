// A matmul call on guarded memory, and its check against plain loops.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "dsl/error.hpp"
#include "jit/matmul/matmul.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/step_operands.hpp"

namespace tilery::detail::matmul_test {

using std::int64_t;
using step_test::compiling_targets;
using step_test::Operand;
using step_test::Order;
using step_test::PretendedCores;

enum class Addend { none, bias, matrix, out };

struct Case {
  int64_t m = 1, k = 1, n = 1;
  int64_t batch = 1;
  bool shared_b = false;
  Order a_order = Order::rows, b_order = Order::rows, out_order = Order::rows;
  bool constant = false;
  bool offsets = false, scales = false;
  float alpha = 1;
  Addend addend = Addend::none;
  bool epilogue = false;
  int cores = 1;
};

inline std::string to_text(const Case& c) {
  const auto number = [](auto value) { return static_cast<int>(value); };
  return message(
      "{} x {}x{}x{}, shared b {}, orders {} {} {}, constant {}, offsets {}, scales {}, alpha {}, addend {}, epilogue "
      "{}, cores {}",
      c.batch, c.m, c.k, c.n, c.shared_b, number(c.a_order), number(c.b_order), number(c.out_order), c.constant,
      c.offsets, c.scales, c.alpha, number(c.addend), c.epilogue, c.cores);
}

/// The operands of a case. A test may change them before it runs the call.
struct Product {
  Product(const MatmulType& type, const Case& given, float unit = 1)
      : c(given),
        a(type.a, c.batch, c.m, c.k, c.a_order),
        b(type.b, c.shared_b ? 1 : c.batch, c.k, c.n, c.b_order),
        offsets(f32, c.shared_b ? 1 : c.batch, 1, c.n),
        scales(f32, 1, 1, c.n, Order::scattered),
        addend(is_float(type.a) ? f32 : i32, c.addend == Addend::bias ? 1 : c.batch, c.addend == Addend::bias ? 1 : c.m,
               c.n),
        out(addend.ref.dtype, c.batch, c.m, c.n, c.out_order),
        constant(b.memory, type.b, b.size) {
    a.fill_randomly(1, unit);
    b.fill_randomly(2, unit);
    offsets.fill_randomly(3);
    scales.fill([exponent = std::make_shared<int>()] { return static_cast<float>(1 << ++*exponent % 3); });
    addend.fill_randomly(4, unit);
    for (Operand* operand : {&b, &offsets, &scales, &addend}) operand->broadcast(0, c.batch);
    offsets.broadcast(1, c.k);
    scales.broadcast(1, c.k);
    addend.broadcast(1, c.m);
  }

  void run(const MatmulKernel& kernel, Core& core) {
    if (c.addend == Addend::out) out.fill_randomly(4);
    int64_t elements = 0;
    const auto copy_out = [&](const MatmulBlock& block) {
      for (int64_t row = 0; row < block.rows; ++row) {
        std::memcpy(out.at(block.batch[0], block.row + row, block.column), block.sums + row * block.row_stride * 4,
                    block.columns * 4);
      }
      elements += block.rows * block.columns;
    };
    const FunctionRef<void(const MatmulBlock&)> epilogue(copy_out);
    const TensorRef* added = c.addend == Addend::out ? &out.ref : &addend.ref;
    kernel.run({.a = &a.ref,
                .b = &b.ref,
                .constant = c.constant ? &constant : nullptr,
                .b_offset = c.offsets ? &offsets.ref : nullptr,
                .b_scale = c.scales ? &scales.ref : nullptr,
                .alpha = c.alpha,
                .addend = c.addend == Addend::none ? nullptr : added,
                .out = c.epilogue ? nullptr : &out.ref,
                .epilogue = c.epilogue ? &epilogue : nullptr},
               core);
    if (c.epilogue) REQUIRE(elements == out.ref.size());
  }

  /// Requires exact sums, and untouched gaps between them.
  void check(const MatmulKernel& kernel) {
    INFO(to_text(c));
    PretendedCores cores(c.cores);
    run(kernel, cores);
    for (int64_t batch = 0; batch < c.batch; ++batch) check_matrix(batch);
    if (out.size == out.ref.size()) return;
    for (int64_t batch = 0; batch < c.batch; ++batch) {
      for (int64_t row = 0; row < c.m; ++row) std::memset(out.at(batch, row, 0), 0xff, out.ref.extents[2] * 4);
    }
    const std::vector<std::byte> untouched(out.size * 4, std::byte{0xff});
    REQUIRE(std::memcmp(out.memory, untouched.data(), untouched.size()) == 0);
  }

  Case c;
  Operand a, b, offsets, scales, addend, out;
  ConstantMemory constant;

 private:
  // Sums of whole rows and columns, with weights, show any wrong element at a cost of mk + kn + mn.
  void check_matrix(int64_t batch) const {
    const int64_t k = a.ref.extents[2];
    const int64_t n = out.ref.extents[2];
    const auto weight = [](int64_t column) { return static_cast<double>(column * column % 251 + column % 7 + 1); };
    std::vector<double> weighted_b(k);
    for (int64_t column = 0; column < n; ++column) {
      const double offset = c.offsets ? offsets.get(batch, 0, column) : 0;
      const double factor = weight(column) * c.alpha * (c.scales ? scales.get(batch, 0, column) : 1);
      for (int64_t i = 0; i < k; ++i) weighted_b[i] += (b.get(batch, i, column) + offset) * factor;
    }
    for (int64_t row = 0; row < c.m; ++row) {
      double expected = 0;
      double actual = 0;
      for (int64_t i = 0; i < k; ++i) expected += a.get(batch, row, i) * weighted_b[i];
      for (int64_t column = 0; column < n; ++column) {
        if (c.addend != Addend::none) expected += addend.get(batch, row, column) * weight(column);
        actual += out.get(batch, row, column) * weight(column);
      }
      if (n > 0 && actual != expected)
        FAIL("row " << row << " of matrix " << batch << ": " << actual << ", not " << expected);
    }
  }
};

inline Case random_case(std::mt19937& random, const MatmulType& type) {
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto extent = [&](int large) { return below(3) == 0 ? 1 + below(8) : 1 + below(below(3) == 0 ? large : 40); };
  const auto order = [&] { return below(3) == 0 ? Order::rows : static_cast<Order>(below(7)); };
  Case c{.m = extent(160), .k = below(4) == 0 ? 16 * (1 + below(20)) : extent(600), .n = extent(300)};
  c.batch = below(4) == 0 ? 3 : 1;
  c.shared_b = below(2) == 0;
  c.a_order = order();
  c.b_order = order();
  c.out_order = std::array{Order::rows, Order::padded_rows, Order::backwards}[below(3)];
  c.constant = below(2) == 0;
  c.offsets = is_float(type.a) && !is_float(type.b) && below(2) == 0;
  c.scales = is_float(type.a) && !is_float(type.b) && below(2) == 0;
  c.alpha = is_float(type.a) && below(2) == 0 ? -0.5F : 1;
  c.addend = static_cast<Addend>(below(4));
  c.epilogue = below(3) == 0;
  c.cores = 1 + below(4);
  return c;
}

}  // namespace tilery::detail::matmul_test
