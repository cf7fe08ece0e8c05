#pragma once

#include <memory>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// A body for `step` once its operands have another dim in front: it runs the present one for each index of that dim.
[[nodiscard]] std::shared_ptr<const StepBody> repeated_body(const Step& step);

}  // namespace tilery::detail
