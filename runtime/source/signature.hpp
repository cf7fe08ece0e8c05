// What `jit` is told of a kernel's parameters.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../../dsl/graph.hpp"

namespace tilery {

enum class DimKind : std::uint8_t {
  Static,   ///< Compiled in: another extent compiles another variant.
  Dynamic,  ///< Passed at run time.
};
using enum DimKind;

/// One dim of a parameter: `Static`, `Dynamic`, a number, or a name, which is dynamic and equal wherever it recurs.
struct Dim {
  Dim(DimKind how) : kind(how) {}
  template <std::integral T>
  Dim(T number) : kind(Static), extent(static_cast<std::int64_t>(number)) {}
  Dim(const char* label) : kind(Dynamic), name(label) {}
  Dim(std::string label) : kind(Dynamic), name(std::move(label)) {}

  DimKind kind;
  std::optional<std::int64_t> extent{};
  std::string name{};
};

struct ParameterSpec {
  std::string name;
  detail::Role role;
  std::vector<Dim> dims{};
  bool any_rank = false;  ///< It has no `dims`: any rank will do, and every extent is static.
};

using Signature = std::vector<ParameterSpec>;

namespace detail {

/// The name of the only dim of an entry that leaves its dims out. Overloads would keep `input` from being passed on.
inline constexpr const char* left_out = "...";

inline ParameterSpec parameter_spec(std::string name, Role role, std::vector<Dim> dims) {
  if (dims.size() == 1 && dims[0].name == left_out) return {.name = std::move(name), .role = role, .any_rank = true};
  return {std::move(name), role, std::move(dims)};
}

}  // namespace detail

inline ParameterSpec input(std::string name, std::vector<Dim> dims = {detail::left_out}) {
  return detail::parameter_spec(std::move(name), detail::Role::input, std::move(dims));
}
/// Starts undefined. The kernel must store to it.
inline ParameterSpec output(std::string name, std::vector<Dim> dims = {detail::left_out}) {
  return detail::parameter_spec(std::move(name), detail::Role::output, std::move(dims));
}
inline ParameterSpec inout(std::string name, std::vector<Dim> dims = {detail::left_out}) {
  return detail::parameter_spec(std::move(name), detail::Role::inout, std::move(dims));
}
/// A weight. It is packed once for each `Array`. A caller who writes to it must call `Array::mark_changed`.
inline ParameterSpec constant(std::string name, std::vector<Dim> dims = {detail::left_out}) {
  return detail::parameter_spec(std::move(name), detail::Role::constant, std::move(dims));
}
/// A number that is not compiled in: an integer for an `Int`, and any number for a `Tensor`, which then has rank 0.
inline ParameterSpec scalar(std::string name) { return {std::move(name), detail::Role::scalar}; }

}  // namespace tilery
