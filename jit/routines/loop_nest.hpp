// The loops of a routine: it says how its operands move along each dim, and gets the innermost lines back.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "jit/step/core.hpp"
#include "jit/step/tensor_ref.hpp"

namespace tilery::detail::routines {

/// One offset or stride for each operand, in bytes.
using Offsets = std::array<std::int64_t, 4>;

struct Loop {
  std::int64_t extent;
  Offsets strides;
  bool ordered;  ///< Its iterations may touch the same element, so one core runs them, in order.
};

/// Handles `line.extent` iterations of the innermost loop, from `start` on.
using LineBody = FunctionRef<void(Core& core, const Offsets& start, const Loop& line)>;

class LoopNest {
 public:
  /// Adds a loop inside the others. It merges with the last one where the strides allow.
  void add(std::int64_t extent, const Offsets& strides, bool ordered = false);

  /// `cost` is the work of one iteration, as a number of bytes copied. With enough of it, idle cores get a share.
  void run(Core& core, std::int64_t cost, LineBody body) const;

 private:
  void run_here(Core& core, Offsets start, LineBody body) const;
  [[nodiscard]] int loop_to_split(std::int64_t parts) const;

  std::array<Loop, max_step_rank> loops_;
  int depth_ = 0;
  std::int64_t iterations_ = 1;
};

inline std::int64_t byte_stride(const TensorRef& tensor, int dim) {
  return tensor.strides[dim] * size_of(tensor.dtype);
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

/// Calls `action` with a value of the unsigned type that is as wide as `dtype`.
template <class Action>
void with_bits_of(DType dtype, const Action& action) {
  switch (size_of(dtype)) {
    case 1: return action(std::uint8_t{});
    case 2: return action(std::uint16_t{});
    case 4: return action(std::uint32_t{});
    default: return action(std::uint64_t{});
  }
}

template <class T>
void copy_line(std::byte* to, std::int64_t to_stride, const std::byte* from, std::int64_t from_stride,
               std::int64_t count) {
  if (to_stride == sizeof(T) && from_stride == sizeof(T)) {
    std::memcpy(to, from, count * sizeof(T));
  } else {
    for (std::int64_t i = 0; i < count; ++i) store(to + i * to_stride, load<T>(from + i * from_stride));
  }
}

}  // namespace tilery::detail::routines
