// From a kernel's source and the arguments of a call to its graph.
#pragma once

#include "dsl/graph.hpp"
#include "runtime/source/kernel_source.hpp"

namespace tilery::detail {

/// Throws unless the arguments fit the signature in number, kind, rank and extents.
void check_arguments(const KernelSource& source, ArgumentSpan args);

/// Throws if an argument that the graph stores to is read-only, or shares elements with itself or another.
void check_aliasing(const Graph& graph, ArgumentSpan args);

/// The graph for arguments with these dtypes and static extents. They must have passed `check_arguments`.
[[nodiscard]] Graph trace_kernel(const KernelSource& source, ArgumentSpan args);

[[nodiscard]] inline bool is_stored_to(Role role) { return role == Role::output || role == Role::inout; }

}  // namespace tilery::detail
