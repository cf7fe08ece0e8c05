#include "runtime/source/tracing.hpp"

#include <map>

#include "dsl/trace.hpp"
#include "runtime/array/overlap.hpp"

namespace tilery::detail {
namespace {

using DimPlace = std::pair<std::size_t, std::size_t>;  ///< A parameter, and a dim of it.
using LaterNames = std::map<std::string_view, DimPlace>;

/// The first dim of the signature with the name of the one at `place`. Dims must be asked for in order.
DimPlace first_use(const KernelSource& source, DimPlace place, LaterNames& later) {
  // A search allocates nothing, which every launch gains by, but is quadratic in a long signature.
  constexpr std::size_t searched = 32;
  const std::string& name = source.spec(place.first).dims[place.second].name;
  for (std::size_t i = 0; i <= place.first && i < searched; ++i) {
    const auto& dims = source.spec(i).dims;
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      if (dims[dim].name == name) return {i, dim};
    }
  }
  return later.try_emplace(name, place).first->second;
}

void check_extents(const KernelSource& source, ArgumentSpan args, std::size_t position, LaterNames& later) {
  const ParameterSpec& spec = source.spec(position);
  const Array& array = *args[position].array;
  if (array.shape().size() != spec.dims.size()) {
    throw Error("kernel {}: argument {} is {}, of rank {}, but the signature says rank {}", source.name,
                source.name_of(position), array, array.rank(), spec.dims.size());
  }
  for (std::size_t d = 0; d < spec.dims.size(); ++d) {
    const Dim& dim = spec.dims[d];
    const std::int64_t extent = array.shape()[d];
    if (dim.extent && *dim.extent != extent) {
      throw Error("kernel {}: argument {} is {}, with extent {} in dim {}, but the signature says {}", source.name,
                  source.name_of(position), array, extent, d, *dim.extent);
    }
    if (dim.name.empty()) continue;
    const auto [other, other_dim] = first_use(source, {position, d}, later);
    if (const std::int64_t first = args[other].array->shape()[other_dim]; first != extent) {
      throw Error("kernel {}: the extent {} is {} in argument {} but {} in argument {}", source.name, dim.name, first,
                  source.name_of(other), extent, source.name_of(position));
    }
  }
}

}  // namespace

void check_arguments(const KernelSource& source, ArgumentSpan args) {
  const std::size_t fixed = source.signature.size() - (source.repeats_last ? 1 : 0);
  if (source.repeats_last ? args.size() < fixed : args.size() != fixed) {
    std::vector<std::string> names;
    for (const ParameterSpec& spec : source.signature) names.push_back(spec.name);
    throw Error("kernel {} takes {}{} arguments, {}, but got {}", source.name, source.repeats_last ? "at least " : "",
                fixed, names, args.size());
  }
  LaterNames later;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const ParameterSpec& spec = source.spec(i);
    if (spec.role == Role::scalar && args[i].array) {
      throw Error("kernel {}: argument {} must be an integer, not {}", source.name, source.name_of(i), *args[i].array);
    }
    if (spec.role != Role::scalar && !args[i].array) {
      throw Error("kernel {}: argument {} must be an Array or a float, not the integer {}", source.name,
                  source.name_of(i), args[i].integer);
    }
    if (args[i].array && !spec.any_rank) check_extents(source, args, i, later);
  }
}

void check_aliasing(const Graph& graph, ArgumentSpan args) {
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!is_stored_to(graph.parameters[i].role)) continue;
    const std::string& name = graph.parameters[i].name;
    const Array& array = *args[i].array;
    if (array.is_read_only()) throw Error("kernel {}: the output {} is a read-only array", graph.name, name);
    if (overlaps_itself(array)) {
      throw Error("kernel {}: the output {} overlaps itself, with shape {} and strides {}", graph.name, name,
                  array.shape(), array.strides());
    }
    for (std::size_t other = 0; other < args.size(); ++other) {
      if (other == i || !args[other].array || !share_elements(array, *args[other].array)) continue;
      throw Error(
          "kernel {}: the output {} overlaps argument {}: they share elements; to update in place, use one inout",
          graph.name, name, graph.parameters[other].name);
    }
  }
}

Graph trace_kernel(const KernelSource& source, ArgumentSpan args) {
  Graph graph{.name = source.name};
  Trace trace(graph);
  std::map<std::string, Expr> named;
  const auto extent_of = [&](const ParameterSpec& spec, const Array& array, std::size_t d) -> Extent {
    if (spec.any_rank || spec.dims[d].kind == Static) return graph.extent(array.shape()[d]);
    const std::string& name = spec.dims[d].name;
    if (name.empty()) return {graph.exprs.symbol(message("{}.{}", spec.name, d), {.low = 0})};
    if (!named.contains(name)) named[name] = graph.exprs.symbol(name, {.low = 0});
    return {named[name]};
  };
  const Signature signature = source.signature_for(args.size());
  std::vector<Binding> bindings;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const ParameterSpec& spec = signature[i];
    if (spec.role == Role::scalar) {
      bindings.push_back(trace.add_scalar_parameter(spec.name).binding());
      continue;
    }
    const Array& array = *args[i].array;
    Extents extents;
    for (std::size_t d = 0; d < array.shape().size(); ++d) extents.push_back(extent_of(spec, array, d));
    bindings.push_back(trace.add_parameter(spec.name, spec.role, array.dtype(), extents).binding());
  }
  trace.finish(source.body(bindings), source.where);
  return graph;
}

}  // namespace tilery::detail
