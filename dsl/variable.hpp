#pragma once

#include <cstdint>

namespace tilery::detail {

/// What a `Tensor` or an `Int` stands for at the moment.
struct Binding {
  std::uint32_t trace = 0;  ///< The trace that made it. 0 for an unset tensor and for a plain integer.
  std::int32_t id = -1;     ///< An `Expr`, or a window of that trace.
  std::int64_t number = 0;  ///< The plain integer, or the bound of the `Expr`.
  bool is_loose = false;    ///< Whether it follows from a `shape()` that a tail falls short of.
};

/// The state of a `Tensor` or `Int` object. It tells the trace of its birth, rebinding and death, which is how loops
/// and branches learn what they carry. A move is a copy, so that `std::swap` only reads and rebinds.
class Variable {
 public:
  enum class Kind : std::uint8_t { integer, tensor };

  Variable(Kind kind, Binding binding) noexcept;
  Variable(const Variable& other) noexcept : Variable(other.kind_, other.binding_) {}
  Variable& operator=(const Variable& other);
  ~Variable();

  [[nodiscard]] const Binding& binding() const { return binding_; }

 private:
  friend class Scopes;

  Binding binding_;
  std::uint64_t scope_ = 0;  ///< The loop body or branch that it was made in. Later scopes have higher numbers.
  Kind kind_;
};

}  // namespace tilery::detail
