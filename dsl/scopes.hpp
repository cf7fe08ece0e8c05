#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "error.hpp"
#include "variable.hpp"

namespace tilery::detail {

/// The loop bodies and branches being traced, and the outer variables that each has rebound.
class Scopes {
 public:
  struct Change {
    Variable* variable;
    bool is_tensor;
    Binding before;
    Binding after{};
  };

  void open(Location where);
  /// Ends the innermost scope, and puts back what it rebound. Throws if a variable made in it is still alive.
  std::vector<Change> close();
  /// Ends the innermost scope when it was left by `break`, `return`, `goto` or an exception.
  void abandon() noexcept;

  /// Rebinds a variable as an assignment in the current scope does.
  void assign(Variable& variable, const Binding& binding);
  void note_birth(Variable& variable) noexcept;
  void note_death(const Variable& variable) noexcept;

  /// A destructor cannot throw, so what it finds waits for this call.
  void raise_recorded_error() const;

 private:
  struct Scope {
    std::uint64_t number;
    Location where;
    int living = 0;
    std::vector<Change> changes{};
  };

  void record(Location where, const char* text) noexcept;

  std::vector<Scope> open_;
  Location error_where_{};
  const char* error_ = nullptr;
};

}  // namespace tilery::detail
