// Plays a script through the DSL. It keeps bindings in its lists, since a `Tensor` or `Int` there would be carried.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "dsl/primitives.hpp"
#include "runtime/source/signature.hpp"
#include "tests/random/script.hpp"
#include "tests/random/situations.hpp"

namespace tilery::fuzz {

using detail::Binding;
using detail::Role;
using detail::TypeClass;
using Numbers = std::vector<std::int64_t>;

/// A parameter that the program turned out to need, and what its argument looks like.
struct Need {
  ParameterSpec spec;
  DType dtype = i64;
  Numbers shape{};
  double low = 0, high = 0;  ///< Of the elements. A scalar is `low`.
  std::uint64_t seed = 0;    ///< For the elements and their layout.
};

/// What a view takes of one dim: a range, or without a length one element.
struct Cut {
  Binding start{};
  std::optional<Binding> length{};
  std::int64_t tile_size = -1;
  std::int64_t step = 1;
};

/// A box of a tensor.
struct Place {
  Binding whole;
  std::vector<Cut> cuts{};
  int promises = 0;  ///< How many loops around its memory assert that they are parallel.
};

struct EnclosingLoop {
  Binding counter, trips;
  std::optional<Cut> tile{};
  Binding tiled_extent{};
  bool is_promised_parallel = false;
};

class Author {
 public:
  /// `supply` gives the parameter for each need. A script has the same needs in the same order whenever it is played.
  Author(const Script& script, std::function<Binding(const Need&)> supply);
  /// Gives the tensors that the kernel returns.
  std::vector<Tensor> write();
  void play(const std::vector<Move>& moves);
  /// Runs `body` as a loop body or branch. Its values are stored if nothing has used them, and then forgotten.
  void in_block(const std::function<void()>& body);

  // Choices of the current move.
  int below(std::int64_t count);
  bool one_in(int count) { return below(count) == count - 1; }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(std::ssize(items))];
  }
  DType some_dtype(TypeClass wanted = TypeClass::any);
  /// A length that never exceeds `limit`, or 1.
  Int some_length(std::int64_t limit);
  Shape some_shape();
  /// A small integer that is not negative, and is often known only at run time.
  Int some_int();
  /// An offset at which `length` elements fit in `extent`. There must be one.
  Int some_offset(const Int& length, const Int& extent);
  Place some_box(const Tensor& whole);

  // The values so far.
  /// A recent value or a new input, with dims added in front if it has too few.
  Tensor take(TypeClass wanted = TypeClass::any, int least_rank = 0);
  /// A value or a new input that has these extents, or else broadcasts to them.
  Tensor exactly(const Shape& shape);
  Tensor broadcasting_to(const Shape& shape);
  /// One that broadcasts together with `x`, either way.
  Tensor partner_of(const Tensor& x);
  Tensor as(const Tensor& x, TypeClass wanted);
  void give(const Tensor& value);
  /// Lets later moves use an integer that comes from data or from a loop, modulo a small number.
  void give_unknown(const Int& n);

  // Memory.
  /// A box of a new parameter, which may move with the loops. Elements lie in [0, `limit`) if that is given.
  Place new_place(const Shape& shape, DType dtype, Role role, std::optional<std::int64_t> limit = {});
  Tensor new_input(const Shape& shape, DType dtype);
  /// The box as a window, in one of the ways to spell it.
  Tensor window(const Place& place);
  void store_in_new_output(const Tensor& value);

  /// By what factor a tensor of this shape may still grow.
  [[nodiscard]] std::int64_t room(const Shape& shape) const;
  [[nodiscard]] int promises() const;

  Situations situations;
  std::vector<EnclosingLoop> loops;
  std::vector<Place> places;  ///< In memory that can be stored to.
  std::vector<Binding> ints;

 private:
  struct Held {
    Binding tensor;
    bool is_used = false;
  };

  Int size(std::size_t position);
  Binding require_parameter(Need need, Role role);
  [[nodiscard]] Dim dim_for(const Int& extent) const;
  std::optional<Tensor> find(const std::function<bool(const Tensor&)>& fits);
  void flush(std::size_t first, std::vector<Tensor>* returned);

  const Script& script_;
  std::function<Binding(const Need&)> supply_;
  const Move* move_;
  std::size_t next_choice_ = 0;
  int parameter_count_ = 0, depth_ = 0;
  std::vector<std::optional<Binding>> sizes_;
  std::optional<Binding> scalar_;
  std::vector<Held> values_;
};

/// `x` as `dtype`, with a cast only if it needs one.
Tensor as_dtype(const Tensor& x, DType dtype);
[[nodiscard]] Shape with_extent(Shape shape, std::int64_t dim, const Int& extent);
[[nodiscard]] Shape shape_of(const Place& place);
[[nodiscard]] Place all_of(const Tensor& whole);

}  // namespace tilery::fuzz
