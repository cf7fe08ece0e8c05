#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "../../dsl/dtype.hpp"

namespace tilery {

class Array;

namespace detail {

/// Where an array's elements lie. It is fixed when the array is made.
struct ArrayLayout {
  std::byte* data = nullptr;  ///< Element [0, ..., 0].
  DType dtype = f32;
  bool read_only = false;
  bool contiguous = true;
  std::vector<std::int64_t> shape{};
  std::vector<std::int64_t> strides{};
  std::int64_t size = 0;
  std::uintptr_t first_byte = 0;  ///< All elements lie in [first_byte, end_byte). Both are 0 if there are none.
  std::uintptr_t end_byte = 0;
};

class Storage;

/// An option field that takes any C++ number, where braces would refuse an `int` variable as narrowing.
template <class T>
struct AnyNumber {
  template <class From, std::enable_if_t<std::is_arithmetic_v<From>, int> = 0>
  constexpr AnyNumber(From number) : value(static_cast<T>(number)) {}
  constexpr operator T() const { return value; }
  T value;
};

template <class T>
constexpr DType dtype_of_element() {
  if constexpr (std::is_same_v<T, float>) {
    return f32;
  } else if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (std::is_same_v<T, std::uint8_t>) {
    return u8;
  } else {
    static_assert(std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) != 2,
                  "elements are float, int64_t, int32_t, int8_t, uint8_t or bool; for f16 and bf16, name the dtype");
    return sizeof(T) == 8 ? i64 : (sizeof(T) == 4 ? i32 : i8);
  }
}

}  // namespace detail

struct RandomOptions {
  detail::AnyNumber<std::uint64_t> seed = 0;
  detail::AnyNumber<double> low = -1;
  detail::AnyNumber<double> high = 1;
};

/// A tensor in host memory: an argument or a result of a kernel. Copies share their elements, const or not.
class Array {
 public:
  /// An f32 array of shape [0].
  Array();

  // There is no move, so that no array is ever left without a layout. A copy costs one reference count.
  Array(const Array&) = default;
  Array& operator=(const Array&) = default;
  ~Array() = default;

  /// New row-major arrays, aligned to 64 bytes. The elements of an `empty` one are unspecified.
  [[nodiscard]] static Array empty(std::vector<std::int64_t> shape, DType dtype = f32);
  [[nodiscard]] static Array zeros(std::vector<std::int64_t> shape, DType dtype = f32);

  /// Element i is `low + (high - low) * u`, where u in [0, 1) is the top 53 bits of the i-th output of SplitMix64.
  /// Integers take the floor. The values are the same on every machine.
  [[nodiscard]] static Array random(std::vector<std::int64_t> shape, DType dtype = f32, RandomOptions options = {});

  /// The caller's memory, which must outlive the array. Strides count elements, and may be zero or negative. Without
  /// them the view is row-major. A view of a pointer to const is read-only.
  template <class T>
  [[nodiscard]] static Array view(T* data, std::vector<std::int64_t> shape, std::vector<std::int64_t> strides = {}) {
    return view(data, detail::dtype_of_element<std::remove_const_t<T>>(), std::move(shape), std::move(strides));
  }
  [[nodiscard]] static Array view(void* data, DType dtype, std::vector<std::int64_t> shape,
                                  std::vector<std::int64_t> strides = {});
  [[nodiscard]] static Array view(const void* data, DType dtype, std::vector<std::int64_t> shape,
                                  std::vector<std::int64_t> strides = {});

  [[nodiscard]] DType dtype() const { return layout_->dtype; }
  [[nodiscard]] int rank() const { return static_cast<int>(layout_->shape.size()); }
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return layout_->shape; }
  [[nodiscard]] const std::vector<std::int64_t>& strides() const { return layout_->strides; }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return layout_->size; }
  [[nodiscard]] bool is_read_only() const { return layout_->read_only; }
  /// Whether the elements are row-major without gaps. The stride of a dim of extent 1 plays no part.
  [[nodiscard]] bool is_contiguous() const { return layout_->contiguous; }

  /// Element [0, ..., 0]. Throws unless `T` fits the dtype, and is const if the array is read-only. The bits of f16 and
  /// bf16 are `std::uint16_t`, and a boolean is `bool` or `std::uint8_t`.
  template <class T>
  [[nodiscard]] T* data() const {
    using Element = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Element, std::uint16_t>) {
      if (!detail::is_half(dtype())) refuse_access("f16 or bf16");
    } else {
      constexpr DType wanted = detail::dtype_of_element<Element>();
      if (dtype() != wanted && (wanted != u8 || dtype() != boolean)) refuse_access(name_of(wanted));
    }
    if (!std::is_const_v<T> && is_read_only()) refuse_writing();
    return reinterpret_cast<T*>(raw_data());
  }

  /// Element [0, ..., 0], with no check.
  [[nodiscard]] std::byte* raw_data() const { return layout_->data; }

  /// A new row-major array, converted as the op `cast` converts. It is a copy even if the dtype is the same.
  [[nodiscard]] Array to(DType dtype) const;

  /// This array if it is contiguous, and otherwise a row-major copy.
  [[nodiscard]] Array contiguous() const { return is_contiguous() ? *this : to(dtype()); }

  /// `length` entries of a dim, from `start` on. It shares the elements, and keeps them alive.
  [[nodiscard]] Array narrow(int dim, std::int64_t start, std::int64_t length) const;

  /// Says that the host has written to the elements. What kernels have packed or folded from them, through this array
  /// or any other on the same memory, is made anew.
  void mark_changed() const;

 private:
  friend class detail::Storage;
  explicit Array(std::shared_ptr<detail::ArrayLayout> layout) : layout_(std::move(layout)) {}

  [[noreturn]] void refuse_access(std::string_view wanted) const;
  [[noreturn]] void refuse_writing() const;

  std::shared_ptr<detail::ArrayLayout> layout_;  ///< Always the base of a `Storage`.
};

/// The dtype and shape, as messages give them: "f32[2, 3]".
[[nodiscard]] std::string to_text(const Array& array);

}  // namespace tilery
