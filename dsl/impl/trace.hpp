#pragma once

#include <atomic>
#include <utility>

#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery::detail {

// A binary that hides its symbols must still share these with the library.
[[gnu::visibility("default")]] inline thread_local Trace* active_trace = nullptr;
[[gnu::visibility("default")]] inline std::atomic<std::uint32_t> trace_count = 0;

TILERY_INLINE Trace*& Trace::active() { return active_trace; }

TILERY_INLINE Trace::Trace(Graph& graph) : builder(graph), id_(++trace_count), outer_(std::exchange(active(), this)) {}

TILERY_INLINE Trace::~Trace() { active() = outer_; }

TILERY_INLINE Trace& Trace::current(Location where) {
  if (active() == nullptr) {
    throw Error(where, "a traced value or op is used outside its trace; it belongs in a function given to jit");
  }
  active()->scopes.raise_recorded_error();
  return *active();
}

TILERY_INLINE Tensor Trace::add_parameter(std::string name, Role role, DType dtype, Extents extents) {
  const ValueId value = builder.graph.add({dtype, std::move(extents), true, name});
  builder.graph.parameters.push_back({.name = std::move(name), .role = role, .value = value});
  return wrap(value, {});
}

TILERY_INLINE Int Trace::add_scalar_parameter(std::string name) {
  const Expr symbol = builder.exprs.symbol(name);
  builder.graph.parameters.push_back({.name = std::move(name), .role = Role::scalar, .symbol = symbol});
  return Int(bind(Extent{symbol}));
}

TILERY_INLINE Binding Trace::bind(const Window& window) {
  windows_.push_back(window);
  return {.trace = id_, .id = static_cast<std::int32_t>(windows_.size() - 1)};
}

TILERY_INLINE Binding Trace::bind(Extent integer) const {
  const std::optional<std::int64_t> constant = builder.exprs.as_constant(integer.valid);
  if (constant && (integer.bound == no_bound || integer.bound == *constant)) return {.number = *constant};
  return {.trace = id_, .id = static_cast<std::int32_t>(integer.valid), .number = integer.bound};
}

TILERY_INLINE void Trace::require_own(const Binding& binding, Location where) const {
  if (binding.trace != id_) builder.fail(where, "a traced value is used outside its trace; another kernel made it");
}

TILERY_INLINE const Window& Trace::window(const Binding& tensor, Location where) const {
  if (tensor.trace == 0) builder.fail(where, "a Tensor is read while unset; set it on every path that leads here");
  require_own(tensor, where);
  return windows_[static_cast<std::size_t>(tensor.id)];
}

TILERY_INLINE const Window& Trace::use(const Binding& tensor, Location where) {
  const Window& used = window(tensor, where);
  if (const auto watch = watched_.find(tensor.id); watch != watched_.end()) rebindings_[watch->second].used = true;
  return used;
}

TILERY_INLINE ValueId Trace::read(const Binding& tensor, Location where) {
  const Window& source = use(tensor, where);
  const ValueId value = builder.read(source, where);
  if (builder.graph[source.base].is_memory) updates_.note_read(source.base, value);
  return value;
}

TILERY_INLINE Extent Trace::read_int(const Binding& integer, Location where) {
  if (integer.trace == 0) return builder.graph.extent(integer.number);
  require_own(integer, where);
  const auto valid = static_cast<Expr>(integer.id);
  return integer.number == no_bound ? builder.graph.extent(valid) : Extent{valid, integer.number};
}

TILERY_INLINE Extents Trace::read_ints(const std::vector<Int>& integers, Location where) {
  Extents extents;
  for (const Int& integer : integers) {
    transcript.note_int(integer.binding(), where);
    extents.push_back(read_int(integer.binding(), where));
  }
  return extents;
}

TILERY_INLINE Argument Trace::read(const Operand& operand, Location where) {
  const Scalar& value = operand.value;
  switch (value.kind) {
    case Scalar::Kind::tensor: return read(value.binding, where);
    case Scalar::Kind::truth: return value.binding.number != 0;
    case Scalar::Kind::real: return value.real;
    case Scalar::Kind::integer: break;
  }
  const Extent integer = read_int(value.binding, where);
  const std::optional<std::int64_t> constant = builder.exprs.as_constant(integer.valid);
  return constant ? Argument(*constant) : Argument(integer);
}

TILERY_INLINE Carried Trace::carry(const Binding& value, bool is_tensor, Location where) {
  return is_tensor ? Carried(use(value, where)) : Carried(read_int(value, where).valid);
}

TILERY_INLINE std::vector<Carried> Trace::carry(const std::vector<TracedValue>& values, Location where) {
  std::vector<Carried> carried;
  for (const TracedValue& value : values) {
    const auto* tensor = std::get_if<Tensor>(&value);
    carried.push_back(
        carry(tensor != nullptr ? tensor->binding() : std::get<Int>(value).binding(), tensor != nullptr, where));
  }
  return carried;
}

TILERY_INLINE Binding Trace::bind_carried(const Carried& value) {
  const auto* tensor = std::get_if<Window>(&value);
  return tensor != nullptr ? bind(*tensor) : bind(Extent{std::get<Expr>(value)});
}

TILERY_INLINE std::vector<TracedValue> Trace::wrap(const std::vector<Carried>& values) {
  std::vector<TracedValue> wrapped;
  for (const Carried& value : values) {
    const Binding binding = bind_carried(value);
    wrapped.push_back(std::holds_alternative<Window>(value) ? TracedValue(Tensor(binding)) : TracedValue(Int(binding)));
  }
  return wrapped;
}

TILERY_INLINE Int Trace::loop_index() const { return Int(bind(Extent{builder.loops.back().index})); }

TILERY_INLINE Slice Trace::loop_tile() const {
  ExprPool& exprs = builder.exprs;
  const OpenLoop& loop = builder.loops.back();
  const Expr stop = exprs.min(exprs.add(loop.index, loop.step), loop.stop);
  return {loop_index(), Int(bind(Extent{stop})), exprs.upper_bound(loop.step).value_or(no_bound)};
}

TILERY_INLINE const Parameter* Trace::parameter_of(ValueId value) const {
  for (const Parameter& parameter : builder.graph.parameters) {
    if (parameter.value == value) return &parameter;
  }
  return nullptr;
}

TILERY_INLINE bool Trace::is_storable(ValueId value) const {
  if (!builder.graph[value].is_memory) return false;
  const Parameter* parameter = parameter_of(value);
  return parameter == nullptr || (parameter->role != Role::input && parameter->role != Role::constant);
}

TILERY_INLINE void Trace::store(const Binding& target, const Operand& value, Location where) {
  const Window destination = use(target, where);
  transcript.note_tensor(target, where);
  transcript.note(value.value, where);
  if (!is_storable(destination.base)) {
    const Parameter* parameter = parameter_of(destination.base);
    const char* what = parameter == nullptr             ? "a value (the result of an op, or a carried Tensor)"
                       : parameter->role == Role::input ? "an input"
                                                        : "a constant";
    builder.fail(where, message("cannot store into {}, which is {}; stores go to an output, an inout or empty()",
                                builder.graph.describe(destination.base), what));
  }
  builder.store(destination.base, destination.box, read(value, where), where);
  stored_.insert(destination.base);
}

TILERY_INLINE Binding Trace::rebind(const Binding& previous, const Binding& next) {
  if (previous.trace != id_ || next.trace != id_) return next;
  const ValueId target = window(previous, {}).base;
  const Window watched = window(next, {});
  // Moving a name from one buffer to another, as a swap does, is no forgotten store.
  if (!is_storable(target) || (is_storable(watched.base) && parameter_of(watched.base) == nullptr)) return next;
  use(next, {});
  const Binding bound = bind(watched);
  watched_[bound.id] = rebindings_.size();
  rebindings_.push_back({target, watched.where, watched.base == target});
  return bound;
}

TILERY_INLINE bool Trace::pass_watch(const Binding& watched, const Binding& heir) {
  if (!watched_.contains(watched.id)) return false;
  watched_[heir.id] = watched_[watched.id];
  return true;
}

TILERY_INLINE void Trace::note_update(const Binding& previous, const Binding& next, Location where) {
  if (!builder.callee.empty()) return;
  const ValueId target = window(previous, where).base;
  updates_.note(where, is_storable(target) ? target : ValueId::none, window(next, where).base);
}

TILERY_INLINE void Trace::require_known_extents(ValueId returned, Location where) const {
  const Graph& graph = builder.graph;
  std::set<Expr> known;
  for (const Parameter& parameter : graph.parameters) {
    known.insert(parameter.symbol);
    if (parameter.role == Role::scalar) continue;
    for (const Extent& extent : graph[parameter.value].extents) known.insert(extent.valid);
  }
  for (const Extent& extent : graph[returned].extents) {
    for (const Expr symbol : graph.exprs.symbols_in(extent.valid)) {
      if (known.contains(symbol)) continue;
      throw Error(where,
                  "the returned {} has an extent that depends on item(), a loop or a branch; it must follow "
                  "from the extents and scalars of the arguments",
                  graph.describe(returned));
    }
  }
}

TILERY_INLINE void Trace::finish(const std::vector<Tensor>& returned, Location where) {
  scopes.raise_recorded_error();
  std::vector<ValueId> results;
  for (const Tensor& tensor : returned) {
    const Location made = window(tensor.binding(), where).where;
    results.push_back(read(tensor.binding(), made.file != nullptr ? made : where));
    require_known_extents(results.back(), made);
  }
  for (const Rebinding& rebinding : rebindings_) {
    if (rebinding.used) continue;
    const std::string& name = builder.graph[rebinding.target].name;
    throw Error(rebinding.where.file != nullptr ? rebinding.where : where,
                "this value is assigned to a name for {}, which rebinds the name and stores nothing; to store, write "
                "{}(all) = ...",
                builder.graph.describe(rebinding.target), name.empty() ? "name" : name);
  }
  for (Parameter& parameter : builder.graph.parameters) {
    const bool is_stored = stored_.contains(parameter.value);
    if (parameter.role == Role::undeclared) parameter.role = is_stored ? Role::inout : Role::input;
    if ((parameter.role == Role::output || parameter.role == Role::inout) && !is_stored) {
      throw Error(where, "kernel {} never stores to its output {}; a store looks like {}(all) = ...",
                  builder.graph.name, builder.graph.describe(parameter.value), parameter.name);
    }
  }
  builder.graph.body = builder.close_block();
  builder.graph.body.tensor_yields = std::move(results);
  updates_.warn_of_lost(builder);
}

}  // namespace tilery::detail
