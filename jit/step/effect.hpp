// An op with an effect reaches beyond its launch, as a collective does. It runs once wherever the program reaches it,
// in the order of the program, and on the thread that runs the launch. It brings its own code, and needs no rows.
#pragma once

#include <span>
#include <string_view>

#include "dsl/graph.hpp"
#include "jit/step/tensor_ref.hpp"

namespace tilery::detail {

struct EffectCall {
  const Node& node;
  std::span<const TensorRef> operands;  ///< The inputs and then the results, all row-major and without gaps.
};

struct Effect {
  void (*run)(const EffectCall&);
  /// Comes before `run` in checked mode, and throws at a misuse that would cost too much to find otherwise.
  void (*check)(const EffectCall&);
  /// A launch of the op's kernel has failed, so whoever waits for the op may wait in vain. It need not return.
  void (*abandon)(const Node&, std::string_view error);
};

}  // namespace tilery::detail
