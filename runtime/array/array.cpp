#include "runtime/array/array.hpp"

#include <cmath>
#include <cstring>
#include <limits>

#include "dsl/error.hpp"
#include "jit/support/float_mode.hpp"
#include "jit/support/half.hpp"
#include "runtime/array/storage.hpp"

namespace tilery {
namespace {

using detail::BlockFill;
using detail::Storage;

/// Drops the fraction, saturates, and turns NaN into 0.
template <class Integer, class Float>
Integer saturate_to(Float value) {
  using Limits = std::numeric_limits<Integer>;
  if (value >= static_cast<Float>(Limits::max())) return Limits::max();
  if (value <= static_cast<Float>(Limits::min())) return Limits::min();
  return std::isnan(value) ? 0 : static_cast<Integer>(value);
}

// An element type says how its stored form widens to a float or an int64_t, and narrows from either.

struct F32Element {
  using Stored = float;
  static float widen(Stored value) { return value; }
  static Stored narrow(auto value) { return static_cast<float>(value); }
};

template <float (*ToFloat)(std::uint16_t), std::uint16_t (*FromFloat)(float)>
struct HalfElement {
  using Stored = std::uint16_t;
  static float widen(Stored bits) { return ToFloat(bits); }
  static Stored narrow(auto value) { return FromFloat(static_cast<float>(value)); }
};

template <class Integer>
struct IntegerElement {
  using Stored = Integer;
  static std::int64_t widen(Stored value) { return value; }
  static Stored narrow(std::int64_t value) { return static_cast<Stored>(value); }
  static Stored narrow(float value) { return saturate_to<Stored>(value); }
};

struct BooleanElement {
  using Stored = std::uint8_t;
  static std::int64_t widen(Stored value) { return value != 0 ? 1 : 0; }
  static Stored narrow(auto value) { return value != 0; }
};

void with_element_type(DType dtype, const auto& action) {
  switch (dtype) {
    case f32: return action(F32Element{});
    case f16: return action(HalfElement<detail::f16_to_float, detail::float_to_f16>{});
    case bf16: return action(HalfElement<detail::bf16_to_float, detail::float_to_bf16>{});
    case i64: return action(IntegerElement<std::int64_t>{});
    case i32: return action(IntegerElement<std::int32_t>{});
    case i8: return action(IntegerElement<std::int8_t>{});
    case u8: return action(IntegerElement<std::uint8_t>{});
    case boolean: return action(BooleanElement{});
  }
}

using RowConverter = void (*)(const std::byte* source, std::int64_t stride, std::int64_t count, std::byte* target);

template <class From, class To>
void convert_row(const std::byte* source, std::int64_t stride, std::int64_t count, std::byte* target) {
  const auto* from = reinterpret_cast<const typename From::Stored*>(source);
  auto* to = reinterpret_cast<typename To::Stored*>(target);
  if constexpr (!std::is_same_v<From, To>) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = To::narrow(From::widen(from[i * stride]));
  } else if (stride == 1) {
    std::memcpy(to, from, count * sizeof *to);
  } else {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
  }
}

RowConverter row_converter(DType from, DType to) {
  RowConverter converter = nullptr;
  with_element_type(
      from, [&]<class From>(From) { with_element_type(to, [&]<class To>(To) { converter = convert_row<From, To>; }); });
  return converter;
}

/// Converts the part of `source` at `from` that dims `dim` and up span. Gives the end of what it wrote.
std::byte* convert_dims(const Array& source, const std::byte* from, int dim, RowConverter convert, std::byte* to,
                        int target_element_bytes) {
  const std::int64_t extent = source.shape()[dim];
  const std::int64_t stride = source.strides()[dim];
  if (dim == source.rank() - 1) {
    convert(from, stride, extent, to);
    return to + extent * target_element_bytes;
  }
  for (std::int64_t i = 0; i < extent; ++i) {
    to = convert_dims(source, from + i * stride * size_of(source.dtype()), dim + 1, convert, to, target_element_bytes);
  }
  return to;
}

template <class Element>
void fill_with_random(const Array& array, const RandomOptions& options) {
  auto* elements = reinterpret_cast<typename Element::Stored*>(array.raw_data());
  const double low = options.low;
  const double width = options.high - low;
  std::uint64_t state = options.seed;
  for (std::int64_t i = 0, count = array.size(); i < count; ++i) {
    std::uint64_t mixed = state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    mixed ^= mixed >> 31;
    const double value = low + width * (static_cast<double>(static_cast<std::int64_t>(mixed >> 11)) * 0x1p-53);
    if constexpr (std::is_same_v<decltype(Element::widen({})), float>) {
      elements[i] = Element::narrow(static_cast<float>(value));
    } else {
      elements[i] = Element::narrow(saturate_to<std::int64_t>(std::floor(value)));
    }
  }
}

}  // namespace

Array::Array() : Array(empty({0})) {}

Array Array::empty(std::vector<std::int64_t> shape, DType dtype) {
  return Storage::allocate(std::move(shape), dtype, BlockFill::unspecified);
}

Array Array::zeros(std::vector<std::int64_t> shape, DType dtype) {
  return Storage::allocate(std::move(shape), dtype, BlockFill::zeros);
}

Array Array::random(std::vector<std::int64_t> shape, DType dtype, RandomOptions options) {
  const detail::DefaultFloatMode float_mode;
  if (!std::isfinite(options.high - options.low)) {
    throw Error("random: the range from {} to {} is not finite", options.low.value, options.high.value);
  }
  const Array array = empty(std::move(shape), dtype);
  with_element_type(dtype, [&]<class Element>(Element) { fill_with_random<Element>(array, options); });
  return array;
}

Array Array::view(void* data, DType dtype, std::vector<std::int64_t> shape, std::vector<std::int64_t> strides) {
  return Storage::wrap({.data = static_cast<std::byte*>(data),
                        .dtype = dtype,
                        .shape = std::move(shape),
                        .strides = std::move(strides)});
}

Array Array::view(const void* data, DType dtype, std::vector<std::int64_t> shape, std::vector<std::int64_t> strides) {
  const Array array = view(const_cast<void*>(data), dtype, std::move(shape), std::move(strides));
  array.layout_->read_only = true;
  return array;
}

Array Array::to(DType dtype) const {
  const Array result = empty(shape(), dtype);
  if (size() == 0) return result;
  const detail::DefaultFloatMode float_mode;
  const RowConverter convert = row_converter(this->dtype(), dtype);
  if (is_contiguous()) {
    convert(raw_data(), 1, size(), result.raw_data());
  } else {
    convert_dims(*this, raw_data(), 0, convert, result.raw_data(), size_of(dtype));
  }
  return result;
}

Array Array::narrow(int dim, std::int64_t start, std::int64_t length) const {
  if (dim < -rank() || dim >= rank()) throw Error("narrow: dim {} is out of range for {}", dim, *this);
  if (dim < 0) dim += rank();
  if (start < 0 || length < 0 || length > shape()[dim] - start) {
    throw Error("narrow: {} entries from {} on do not lie within dim {} of {}", length, start, dim, *this);
  }
  detail::ArrayLayout part = *layout_;
  part.shape[dim] = length;
  if (length > 0 && size() > 0) part.data += start * strides()[dim] * size_of(dtype());
  const std::shared_ptr<void>& owner = Storage::of(*this).owner();
  return Storage::wrap(std::move(part), owner ? owner : layout_);
}

void Array::mark_changed() const { Storage::of(*this).note_written(); }

void Array::refuse_access(std::string_view wanted) const {
  throw Error("data: the array is {}, but its elements were asked for as {}; convert it with to()", *this, wanted);
}

void Array::refuse_writing() const {
  throw Error("data: the array {} is read-only; ask for a const type, as in data<const float>()", *this);
}

std::string to_text(const Array& array) { return detail::message("{}{}", array.dtype(), array.shape()); }

}  // namespace tilery
