// The collectives as they run, on every back end and on the interpreter.
#pragma once

#include "jit/step/effect.hpp"

namespace tilery::detail {

extern const Effect all_reduce_effect, all_gather_effect, reduce_scatter_effect, all_to_all_effect;

}  // namespace tilery::detail
