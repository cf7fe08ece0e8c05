// What a step needs to run outside a kernel: a core, and operands on guarded memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "jit/backends/targets.hpp"
#include "jit/step/core.hpp"
#include "jit/step/tensor_ref.hpp"
#include "jit/support/half.hpp"
#include "tests/support/guarded_memory.hpp"

namespace tilery::detail::step_test {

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
    pages_.emplace(size * size_of(dtype));
    std::memset(pages_->begin(), 0xff, pages_->size());
    // Rows that run backwards meet the guard before them instead.
    memory = order == Order::backwards ? pages_->begin() : pages_->end() - size * size_of(dtype);
    ref = {memory, dtype, 3, {batch, rows, columns}, {span, row_stride, column_stride}};
    if (order == Order::backwards && span > 0) {
      ref.data = at(0, rows - 1, 0);
      ref.strides[1] = -row_stride;
    }
  }

  [[nodiscard]] std::byte* at(int64_t batch, int64_t row, int64_t column) const {
    const int64_t* strides = ref.strides.data();
    return ref.data + (batch * strides[0] + row * strides[1] + column * strides[2]) * size_of(ref.dtype);
  }

  template <class Number = double>
  [[nodiscard]] Number get(int64_t batch, int64_t row, int64_t column) const {
    const std::byte* place = at(batch, row, column);
    switch (ref.dtype) {
      case f32: return *reinterpret_cast<const float*>(place);
      case f16: return f16_to_float(*reinterpret_cast<const std::uint16_t*>(place));
      case bf16: return bf16_to_float(*reinterpret_cast<const std::uint16_t*>(place));
      case i64: return static_cast<Number>(*reinterpret_cast<const int64_t*>(place));
      case i32: return *reinterpret_cast<const std::int32_t*>(place);
      case i8: return *reinterpret_cast<const std::int8_t*>(place);
      default: return *reinterpret_cast<const std::uint8_t*>(place);
    }
  }

  void set(int64_t batch, int64_t row, int64_t column, long double exact) const {
    std::byte* place = at(batch, row, column);
    const auto value = static_cast<float>(exact);
    switch (ref.dtype) {
      case f32: *reinterpret_cast<float*>(place) = value; break;
      case f16: *reinterpret_cast<std::uint16_t*>(place) = float_to_f16(value); break;
      case bf16: *reinterpret_cast<std::uint16_t*>(place) = float_to_bf16(value); break;
      case i64: *reinterpret_cast<int64_t*>(place) = static_cast<int64_t>(exact); break;
      case i32: *reinterpret_cast<std::int32_t*>(place) = static_cast<std::int32_t>(exact); break;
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

  std::optional<GuardedMemory> pages_;
};

/// The back ends that compile steps and can run here.
inline std::vector<std::reference_wrapper<const Target>> compiling_targets() {
  std::vector<std::reference_wrapper<const Target>> targets;
  for (const Target* target : available_targets()) {
    if (target->traits.has_plans) targets.emplace_back(*target);
  }
  return targets;
}

}  // namespace tilery::detail::step_test
