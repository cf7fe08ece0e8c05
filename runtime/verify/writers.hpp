// Finds out which stores wrote the wrong elements of a tensor.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/source/kernel_source.hpp"
#include "runtime/verify/mismatch.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {

struct LoopPosition;

/// Adds the stores that wrote the wrong elements, and their tiles, by interpreting the graph on copies of `args`.
/// `position` counts the arguments and then the returned tensors.
void add_writers(Mismatch& mismatch, const Graph& graph, ArgumentSpan args, std::size_t position);

/// A box that was written once.
struct Write {
  const void* site;  ///< The same for the writes of one store.
  Writer writer;
  Sizes offsets;
  Sizes shape;
  Sizes steps{};
};

/// Adds the writers of the wrong elements, given all writes to them in order. Gives the position of the first write
/// whose wrong element stayed, or the number of writes if there is none.
std::size_t blame(Mismatch& mismatch, std::span<const Write> writes);

/// A node in one iteration of the loops around it.
[[nodiscard]] Writer writer_of(const Graph& graph, const Node& node, std::span<const LoopPosition> loops = {});

/// What reports call a loop: its name, or else its line.
[[nodiscard]] std::string loop_title(const std::string& name, Location where);

}  // namespace tilery::detail
