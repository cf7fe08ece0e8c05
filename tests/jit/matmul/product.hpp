// A matmul call on guarded memory, and its check against plain loops.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "dsl/error.hpp"
#include "jit/half.hpp"
#include "jit/matmul/matmul.hpp"
#include "tests/support/catch.hpp"

namespace tilery::detail::matmul_test {

using std::int64_t;

/// Claims any number of cores, and runs their tasks backwards. Its scratch starts out as NaN.
class PretendedCores final : public Core {
 public:
  explicit PretendedCores(int count = 1) : count_(count) {}

  [[nodiscard]] int available() const override { return count_; }
  void for_each(int64_t count, FunctionRef<void(Core&, int64_t)> task) override {
    tasks += count;
    while (count > 0) task(*this, --count);
  }
  std::byte* scratch(Scratch buffer, std::size_t bytes) override {
    most_scratch = std::max(most_scratch, bytes);
    auto& memory = buffers_[static_cast<int>(buffer)];
    memory.reset(static_cast<std::byte*>(std::aligned_alloc(64, (bytes + 63) / 64 * 64)));
    std::memset(memory.get(), 0xff, bytes);
    return memory.get();
  }

  int64_t tasks = 0;
  std::size_t most_scratch = 0;

 private:
  using Memory = std::unique_ptr<std::byte, void (*)(void*)>;
  int count_;
  std::array<Memory, 2> buffers_ = {Memory(nullptr, std::free), Memory(nullptr, std::free)};
};

enum class Order { rows, columns, padded_rows, padded_columns, scattered, backwards, page_rows };

/// `[batch, rows, columns]` that ends at a guard page. Its gaps are bytes of 0xff, which is NaN in every float dtype.
class Operand {
 public:
  Operand(DType dtype, int64_t batch, int64_t rows, int64_t columns, Order order = Order::rows) {
    const auto [row_stride, column_stride] = strides_of(order, rows, columns, size_of(dtype));
    const int64_t span = rows * columns == 0 ? 0 : (rows - 1) * row_stride + (columns - 1) * column_stride + 1;
    size = batch * span;
    const int64_t page = sysconf(_SC_PAGESIZE);
    const int64_t usable = (size * size_of(dtype) + page - 1) / page * page;
    mapped_bytes_ = usable + 2 * page;
    mapped_ = static_cast<std::byte*>(mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapped_ + page, usable, PROT_READ | PROT_WRITE);
    std::memset(mapped_ + page, 0xff, usable);
    // Rows that run backwards meet the guard before them instead.
    memory = mapped_ + page + (order == Order::backwards ? 0 : usable - size * size_of(dtype));
    ref = {memory, dtype, 3, {batch, rows, columns}, {span, row_stride, column_stride}};
    if (order == Order::backwards && span > 0) {
      ref.data = at(0, rows - 1, 0);
      ref.strides[1] = -row_stride;
    }
  }
  Operand(const Operand&) = delete;
  ~Operand() { munmap(mapped_, mapped_bytes_); }

  [[nodiscard]] std::byte* at(int64_t batch, int64_t row, int64_t column) const {
    const int64_t* strides = ref.strides.data();
    return ref.data + (batch * strides[0] + row * strides[1] + column * strides[2]) * size_of(ref.dtype);
  }

  [[nodiscard]] double get(int64_t batch, int64_t row, int64_t column) const {
    const std::byte* place = at(batch, row, column);
    switch (ref.dtype) {
      case f32: return *reinterpret_cast<const float*>(place);
      case f16: return f16_to_float(*reinterpret_cast<const std::uint16_t*>(place));
      case bf16: return bf16_to_float(*reinterpret_cast<const std::uint16_t*>(place));
      case i32: return *reinterpret_cast<const std::int32_t*>(place);
      case i8: return *reinterpret_cast<const std::int8_t*>(place);
      default: return *reinterpret_cast<const std::uint8_t*>(place);
    }
  }

  void set(int64_t batch, int64_t row, int64_t column, float value) const {
    std::byte* place = at(batch, row, column);
    switch (ref.dtype) {
      case f32: *reinterpret_cast<float*>(place) = value; break;
      case f16: *reinterpret_cast<std::uint16_t*>(place) = float_to_f16(value); break;
      case bf16: *reinterpret_cast<std::uint16_t*>(place) = float_to_bf16(value); break;
      case i32: *reinterpret_cast<std::int32_t*>(place) = static_cast<std::int32_t>(value); break;
      default: *place = static_cast<std::byte>(static_cast<int>(value));
    }
  }

  template <class Value>
  void fill(const Value& value) const {
    for (int64_t batch = 0; batch < ref.extents[0]; ++batch) {
      for (int64_t row = 0, columns = ref.extents[2]; row < ref.extents[1]; ++row) {
        for (int64_t column = 0; column < columns; ++column) set(batch, row, column, value());
      }
    }
  }

  /// Bytes get their whole range. Floats get small integers times `unit`, so that with a unit of 1 all sums are exact.
  void fill_randomly(std::uint32_t seed, float unit = 1) const {
    const bool bytes = size_of(ref.dtype) == 1;
    fill([&] {
      seed = seed * 1664525 + 1013904223;
      return bytes ? static_cast<float>(seed >> 24) : (static_cast<float>(seed >> 29) - 3) * unit;
    });
  }

  void broadcast(int dim, int64_t extent) {
    if (ref.extents[dim] != extent) ref.strides[dim] = 0;
    ref.extents[dim] = extent;
  }

  void narrow(int dim, int64_t first, int64_t count) {
    ref.data += first * ref.strides[dim] * size_of(ref.dtype);
    ref.extents[dim] = count;
  }

  [[nodiscard]] std::vector<std::byte> bytes() const { return {memory, memory + size * size_of(ref.dtype)}; }

  TensorRef ref{};
  std::byte* memory;
  int64_t size;

 private:
  static std::pair<int64_t, int64_t> strides_of(Order order, int64_t rows, int64_t columns, int element) {
    switch (order) {
      case Order::columns: return {1, rows};
      case Order::padded_rows: return {columns + 3, 1};
      case Order::padded_columns: return {1, rows + 3};
      case Order::scattered: return {2 * columns + 1, 2};
      case Order::page_rows: return {(columns * element / 4096 + 1) * 4096 / element, 1};
      default: return {columns, 1};
    }
  }

  std::byte* mapped_;
  int64_t mapped_bytes_;
};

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

inline std::vector<Backend> compiled_backends() {
  std::vector<Backend> backends = available_backends();
  std::erase(backends, Backend::interpreter);
  return backends;
}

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
