#include "runtime/kernel/variant.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "runtime/kernel/probes.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/effects.hpp"
#include "runtime/verify/integers.hpp"

namespace tilery::detail {
namespace {

/// Set if the array has no gaps once its dims are in some order, as a channels-last image has none.
std::optional<Layout> as_dense(const Array& array) {
  Layout layout;
  const auto &shape = array.shape(), &strides = array.strides();
  const std::span order = std::span(layout.order).first(shape.size());
  // The stride of a dim of extent 1 means nothing, and must not make another variant.
  std::ranges::sort(order, std::greater(),
                    [&](int dim) { return std::pair(shape[dim] == 1 ? INT64_MAX : strides[dim], -dim); });
  std::int64_t span = 1;
  for (auto dim = order.rbegin(); dim != order.rend() && shape[*dim] != 1; span *= shape[*dim++]) {
    if (strides[*dim] != span) return std::nullopt;
  }
  return layout;
}

Layout layout_of(const ParameterSpec& spec, const KernelArgument& arg) {
  if (!arg.array || arg.array->is_contiguous()) return {};
  if (spec.role == Role::constant && Weight::needs_dense_copy(*arg.array)) return {};
  if (const std::optional<Layout> dense = as_dense(*arg.array)) return *dense;
  Layout layout{.is_dense = false};
  for (int dim = 0; dim < arg.array->rank(); ++dim) {
    const bool is_moot = arg.array->shape()[dim] == 1 && dim + 1 == arg.array->rank() && layout.unit_dim < 0;
    if (is_moot || (arg.array->strides()[dim] == 1 && arg.array->shape()[dim] != 1)) layout.unit_dim = dim;
  }
  return layout;
}

/// Gives `take` all that is compiled in of the arguments, for as long as it answers true.
template <class Take>
bool spell_key(const KernelSource& source, ArgumentSpan args, const Take& take) {
  if (!take(std::ssize(args))) return false;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!args[i].array) continue;
    const Array& array = *args[i].array;
    const ParameterSpec& spec = source.spec(i);
    const Layout layout = layout_of(spec, args[i]);
    if (!take(static_cast<std::int64_t>(array.dtype()) << 16 | array.rank() << 8 |
              (layout.is_dense ? 0 : layout.unit_dim + 2)) ||
        !take(std::bit_cast<std::int64_t>(layout.order))) {
      return false;
    }
    for (int dim = 0; dim < array.rank(); ++dim) {
      if ((spec.any_rank || spec.dims[dim].kind == Static) && !take(array.shape()[dim])) return false;
    }
  }
  return true;
}

std::vector<Array> allocate_interpreted_results(const Graph& graph, ArgumentSpan args) {
  Integers integers(graph.exprs);
  integers.bind(graph, args);
  std::vector<Array> results;
  for (const ValueId yield : graph.body.tensor_yields) {
    const auto makes_it = [&](const Node& node) { return std::ranges::count(node.results, yield) > 0; };
    const auto maker = std::find_if(graph.body.nodes.rbegin(), graph.body.nodes.rend(), makes_it);
    const Location where = maker != graph.body.nodes.rend() ? maker->where : Location();
    results.push_back(Array::empty(integers.get(graph[yield].extents, where), graph[yield].dtype));
  }
  return results;
}

}  // namespace

Variant::Variant(const KernelSource& source, ArgumentSpan args, const CompileOptions& wanted)
    : options(wanted), graph(trace_kernel(source, args)) {
  spell_key(source, args, [&](std::int64_t word) {
    key.push_back(word);
    return true;
  });
  for (const auto& [name, is_printed] : probes_in(graph)) prints = prints || is_printed;
  if (!options.target->traits.has_plans) return;
  for (std::size_t i = 0; i < args.size(); ++i) layouts.push_back(layout_of(source.spec(i), args[i]));
  executable.emplace(compile(graph, layouts, options));
}

Variant::Variant(const Variant& other, const TunedTiles& tiles)
    : options(other.options),
      key(other.key),
      layouts(other.layouts),
      graph(other.graph),
      executable(std::in_place, compile(graph, layouts, options, tiles)),
      prints(other.prints) {}

bool Variant::serves(const KernelSource& source, ArgumentSpan args, const CompileOptions& wanted) const {
  auto next = key.begin();
  return options == wanted && spell_key(source, args, [&](std::int64_t word) { return *next++ == word; });
}

std::vector<Array> Variant::allocate_results(ArgumentSpan args) const {
  return abandoning_effects_on_error(graph, [&] {
    return executable ? executable->allocate_results(args) : allocate_interpreted_results(graph, args);
  });
}

}  // namespace tilery::detail
