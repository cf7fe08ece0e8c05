#pragma once

#include <cstddef>
#include <span>

#include "dsl/graph.hpp"
#include "runtime/kernel.hpp"
#include "runtime/verify/mismatch.hpp"

namespace tilery::detail {

struct LoopPosition;

/// Adds the stores that wrote the wrong elements, and their tiles, by interpreting the graph on copies of `args`.
/// `position` counts the arguments and then the returned tensors.
void add_writers(Mismatch& mismatch, const Graph& graph, ArgumentSpan args, std::size_t position);

/// A node in one iteration of the loops around it.
[[nodiscard]] Writer writer_of(const Graph& graph, const Node& node, std::span<const LoopPosition> loops = {});

/// What reports call a loop: its name, or else its line.
[[nodiscard]] std::string loop_title(const std::string& name, Location where);

}  // namespace tilery::detail
