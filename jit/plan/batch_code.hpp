#pragma once

#include "jit/plan/registers.hpp"

namespace tilery::detail {

[[nodiscard]] BatchCode encode_batch(const Batch& batch, const ExprPool& exprs, Registers& registers);

}  // namespace tilery::detail
