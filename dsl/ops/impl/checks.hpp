// The rules on the arguments of library ops. An error names the argument; the trace adds the op and the user's line.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../../primitives.hpp"
#include "../../trace.hpp"

namespace tilery::detail {

/// Unlike `require`, this stops the trace even inside a loop that may not run, as what follows cannot be traced.
template <class... Values>
[[noreturn]] void refuse(std::string_view pattern, const Values&... values) {
  Trace::current({}).builder.fail({}, message(pattern, values...));
}

using ArgumentNames = std::initializer_list<std::string_view>;

inline void require_given(const Arguments& args, ArgumentNames names, std::string_view when) {
  for (const std::string_view name : names) {
    if (!args.has(name)) refuse("{} is required {}", name, when);
  }
}

inline void refuse_given(const Arguments& args, ArgumentNames names, std::string_view when) {
  for (const std::string_view name : names) {
    if (args.has(name)) refuse("{} cannot be given {}", name, when);
  }
}

/// An integer argument that must be one of two values.
inline std::int64_t mode(const Arguments& args, std::string_view name, std::int64_t first, std::int64_t second) {
  const std::int64_t value = args.integer(name);
  if (value != first && value != second) refuse("{} is {}, not {} or {}", name, value, first, second);
  return value;
}

/// The position of a word among its choices.
inline std::size_t choice(const Arguments& args, std::string_view name, const std::vector<std::string_view>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), args.word(name));
  if (found == choices.end()) refuse("{} is \"{}\", not one of {}", name, args.word(name), choices);
  return static_cast<std::size_t>(found - choices.begin());
}

/// The extents that a tensor must have. `any_extent` allows all.
using WantedShape = std::vector<std::optional<Int>>;
inline constexpr std::nullopt_t any_extent = std::nullopt;

/// Checks a tensor argument, one rule after another. One that is absent meets every rule.
class TensorCheck {
 public:
  TensorCheck(std::string name, const std::optional<Tensor>& tensor) : name_(std::move(name)), tensor_(tensor) {}
  TensorCheck(const Arguments& args, const std::string& name) : TensorCheck(name, args.optional_tensor(name)) {}

  TensorCheck& dtype(std::vector<DType> allowed) {
    if (!tensor_ || std::find(allowed.begin(), allowed.end(), tensor_->dtype()) != allowed.end()) return *this;
    allowed.erase(std::unique(allowed.begin(), allowed.end()), allowed.end());
    if (allowed.size() == 1) refuse("{} is {}, but must be {}", name_, tensor_->dtype(), allowed[0]);
    refuse("{} is {}, but must be one of {}", name_, tensor_->dtype(), allowed);
  }
  TensorCheck& floating() { return dtype({f32, f16, bf16}); }

  TensorCheck& least_rank(int least) {
    if (tensor_ && rank() < least) refuse("{} has rank {}, not {} or more", name_, rank(), least);
    return *this;
  }

  TensorCheck& shape(const WantedShape& wanted) {
    if (!tensor_) return *this;
    if (std::cmp_not_equal(rank(), wanted.size())) refuse("{} has rank {}, not {}", name_, rank(), wanted.size());
    for (int dim = 0; dim < rank(); ++dim) {
      if (const std::optional<Int>& expected = wanted[dim]) extent(dim, *expected);
    }
    return *this;
  }

  TensorCheck& broadcasts_to(const Shape& shape) {
    if (!tensor_) return *this;
    const int missing = static_cast<int>(shape.size()) - rank();
    if (missing < 0) refuse("{} has rank {}, and does not broadcast to rank {}", name_, rank(), shape.size());
    for (int dim = 0; dim < rank(); ++dim) {
      if (!stretches(dim)) extent(dim, shape[missing + dim]);
    }
    return *this;
  }

  TensorCheck& extent(int dim, const Int& expected) {
    if (!tensor_) return *this;
    const Int actual = tensor_->valid_shape(dim);
    require(actual == expected, "{} has extent {} in dim {}, not {}", name_, actual, dim, expected);
    return *this;
  }

  /// Each element lies in `[0, most]`, which is checked as the kernel runs.
  TensorCheck& entries_up_to(const Int& most) {
    if (!tensor_) return *this;
    const Tensor entries = rank() == 1 ? *tensor_ : reshape(*tensor_, {-1});
    for (Int i : loop(entries.valid_shape(0))) {
      const Int entry = entries(i).item();
      require(entry >= 0 && entry <= most, "{} holds {}, outside [0, {}]", name_, entry, most);
    }
    return *this;
  }

  [[nodiscard]] int rank() const { return tensor_ ? tensor_->rank() : 0; }

  /// Whether the dim is a static 1.
  [[nodiscard]] bool stretches(int dim) const {
    return tensor_ && tensor_->shape(dim).is_constant() && tensor_->shape(dim).value() == 1;
  }

  [[nodiscard]] const std::optional<Tensor>& optional() const { return tensor_; }
  /// For an argument that is required.
  [[nodiscard]] Tensor tensor() const { return tensor_.value_or(Tensor()); }

 private:
  std::string name_;
  std::optional<Tensor> tensor_;
};

/// A list of counts as a tensor, if it is given.
inline TensorCheck check_counts(const Arguments& args, const std::string& name, const std::optional<Int>& length) {
  return TensorCheck(name, args.counts(name)).dtype({i32, i64}).shape({length});
}

}  // namespace tilery::detail
