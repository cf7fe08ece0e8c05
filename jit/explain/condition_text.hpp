#pragma once

#include <string>

#include "dsl/expr.hpp"

namespace tilery::detail {

/// A truth value as people write it, such as `n > 512 && i % 4 != 3`. In a pool it is arithmetic on 0 and 1.
[[nodiscard]] std::string condition_text(const ExprPool& exprs, Expr truth);

}  // namespace tilery::detail
