// Tensors, their views and stores.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "dtype.hpp"
#include "int.hpp"

namespace tilery {

/// The elements from `start` up to `stop`, clipped to the tensor.
struct Slice {
  Int start;
  Int stop;
  std::int64_t bound = -1;  ///< The tile size, if `tiles` made it.
  std::int64_t step = 1;    ///< The distance between the elements. It must be positive.

  /// The first of these elements, and each `n`th from there: `Slice{1, 8}.every(3)` is 1, 4 and 7.
  [[nodiscard]] Slice every(std::int64_t n, Location where = Location::current()) const;
};

struct All {};
/// A whole dim in a view, or every dim in a reduction.
inline constexpr All all{};

class Tensor;

/// One entry of a view: an integer, a `Slice` or `all`.
struct Index {
  enum class Kind : std::uint8_t { element, slice, whole };

  Index(const Int& i, Location at = Location::current()) : kind(Kind::element), start(i.binding()), where(at) {}
  template <std::integral T>
  Index(T i, Location at = Location::current()) : Index(Int(i), at) {}
  Index(const Slice& s, Location at = Location::current())
      : kind(Kind::slice), start(s.start.binding()), stop(s.stop.binding()), bound(s.bound), where(at), step(s.step) {}
  Index(All /*all*/, Location at = Location::current()) : kind(Kind::whole), where(at) {}

  Kind kind;
  detail::Binding start{}, stop{};
  std::int64_t bound = -1;
  Location where;
  std::int64_t step = 1;
};

/// A C++ number or an `Int` as an argument, with the caller's line.
struct Scalar {
  enum class Kind : std::uint8_t { truth, integer, real, tensor };

  Scalar(const Int& n, Location at = Location::current()) : kind(Kind::integer), binding(n.binding()), where(at) {}
  template <std::integral T>
  Scalar(T n, Location at = Location::current())
      : kind(std::same_as<T, bool> ? Kind::truth : Kind::integer), binding{.number = detail::to_int64(n)}, where(at) {}
  template <std::floating_point T>
  Scalar(T x, Location at = Location::current()) : kind(Kind::real), real(static_cast<double>(x)), where(at) {}

  Kind kind;
  detail::Binding binding{};
  double real = 0;
  Location where;
};

/// A tensor or a scalar as an argument, with the caller's line.
struct Operand {
  Operand(const Tensor& tensor, Location at = Location::current());
  Operand(const Scalar& scalar) : value(scalar) {}
  template <class T>
  requires std::constructible_from<Scalar, const T&, Location> Operand(const T& scalar,
                                                                       Location at = Location::current())
      : value(scalar, at) {}

  Scalar value;
};

namespace detail {
/// An option that is a number, or a float tensor of rank 0 for one that is known only at run time.
struct ScalarOrTensor : Scalar {
  using Scalar::Scalar;
  ScalarOrTensor(const Scalar& scalar) : Scalar(scalar) {}
  ScalarOrTensor(const Operand& operand) : Scalar(operand.value) {}
  ScalarOrTensor(const Tensor& tensor, Location at = Location::current()) : ScalarOrTensor(Operand(tensor, at)) {}
};
}  // namespace detail

/// A tensor as an argument, with the caller's line.
struct TensorOperand : Operand {
  TensorOperand(const Tensor& tensor, Location at = Location::current()) : Operand(tensor, at) {}
};

/// A tensor of the kernel being traced: a window on memory, or a value that no later store changes.
/// Assigning to a named `Tensor` rebinds the name. Assigning to a view, as in `out(i) = v`, stores.
class Tensor {
 public:
  Tensor() : Tensor(detail::Binding{}) {}
  explicit Tensor(detail::Binding binding) : variable_(detail::Variable::Kind::tensor, binding) {}
  Tensor(const Tensor&) = default;
  ~Tensor() = default;

  [[nodiscard]] int rank(Location where = Location::current()) const;
  [[nodiscard]] DType dtype(Location where = Location::current()) const;
  /// A constant bound on the extent where one is known, or else the extent. A negative `dim` counts from the end.
  [[nodiscard]] Int shape(std::int64_t dim, Location where = Location::current()) const;
  [[nodiscard]] Int valid_shape(std::int64_t dim, Location where = Location::current()) const;
  /// All valid extents.
  [[nodiscard]] Shape valid_shape(Location where = Location::current()) const;
  /// The only element of an integer or boolean tensor, at this point of the program.
  [[nodiscard]] Int item(Location where = Location::current()) const;

  /// A view. An integer drops its dim, and missing dims are `all`.
  template <class... Rest>
  Tensor operator()(Index first, const Rest&... rest) const {
    return index({first, Index(rest)...});
  }

  Tensor& operator=(const Tensor& other) & = default;
  Tensor& operator+=(const Operand& other) &;
  Tensor& operator-=(const Operand& other) &;
  Tensor& operator*=(const Operand& other) &;
  Tensor& operator/=(const Operand& other) &;

  void operator=(const Operand& value) &&;  // NOLINT(misc-unconventional-assign-operator): a store has no result.
  void operator+=(const Operand& other) &&;
  void operator-=(const Operand& other) &&;
  void operator*=(const Operand& other) &&;
  void operator/=(const Operand& other) &&;

  [[nodiscard]] const detail::Binding& binding() const { return variable_.binding(); }

 private:
  [[nodiscard]] Tensor index(std::initializer_list<Index> indices) const;

  detail::Variable variable_;
};

inline Operand::Operand(const Tensor& tensor, Location at) : value(0, at) {
  value.kind = Scalar::Kind::tensor;
  value.binding = tensor.binding();
}

struct ViewOptions {
  Shape valid_shape{};
};

/// The window of `shape` at `offsets`, clipped to `t`. A given `valid_shape` is exact, and must fit.
Tensor view(const TensorOperand& t, const Shape& shape, const Shape& offsets, const ViewOptions& options = {});

/// Stores the valid region of `tile` into `out` at `offsets`.
void assemble(const TensorOperand& tile, const Shape& offsets, const TensorOperand& out);

/// A scratch tensor to store into and read back. It starts undefined.
Tensor empty(const Shape& shape, DType dtype, Location where = Location::current());

/// What `t` holds now, safe from later stores.
Tensor clone(const TensorOperand& t);

}  // namespace tilery
