// What the interpreter and the tools around it need for ops with an effect.
#pragma once

#include <exception>
#include <string_view>

#include "dsl/graph.hpp"
#include "jit/step/effect.hpp"
#include "runtime/array/array.hpp"

namespace tilery::detail {

/// The ways to treat such an op. Only a launch may run it, so any other run of a graph refuses it.
void run_effect(const EffectCall& call);
void check_and_run_effect(const EffectCall& call);
void refuse_effect(const EffectCall& call);

/// Throws if `tool`, which runs a graph beside its launch, would repeat an effect.
void require_no_effect(const Graph& graph, std::string_view tool);

void abandon_effects(const Graph& graph, std::string_view error);

/// Does a part of a launch, and tells the graph's effects if it fails.
template <class Action>
auto abandoning_effects_on_error(const Graph& graph, const Action& action) {
  try {
    return action();
  } catch (const std::exception& error) {
    abandon_effects(graph, error.what());
    throw;
  }
}

[[nodiscard]] TensorRef ref_of(const Array& array);
[[nodiscard]] Array array_on(const TensorRef& ref);

}  // namespace tilery::detail
