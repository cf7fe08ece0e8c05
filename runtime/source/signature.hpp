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
  std::optional<std::vector<Dim>> dims{};  ///< Without them, any rank will do and every extent is static.
};

using Signature = std::vector<ParameterSpec>;

inline ParameterSpec input(std::string name, std::vector<Dim> dims) {
  return {std::move(name), detail::Role::input, std::move(dims)};
}
/// Starts undefined. The kernel must store to it.
inline ParameterSpec output(std::string name, std::vector<Dim> dims) {
  return {std::move(name), detail::Role::output, std::move(dims)};
}
inline ParameterSpec inout(std::string name, std::vector<Dim> dims) {
  return {std::move(name), detail::Role::inout, std::move(dims)};
}
/// A weight. It is packed once for each `Array`. A caller who writes to it must call `Array::mark_changed`.
inline ParameterSpec constant(std::string name, std::vector<Dim> dims) {
  return {std::move(name), detail::Role::constant, std::move(dims)};
}

/// The same, for an array of any rank whose extents are all static.
inline ParameterSpec input(std::string name) { return {std::move(name), detail::Role::input}; }
inline ParameterSpec output(std::string name) { return {std::move(name), detail::Role::output}; }
inline ParameterSpec inout(std::string name) { return {std::move(name), detail::Role::inout}; }
inline ParameterSpec constant(std::string name) { return {std::move(name), detail::Role::constant}; }

/// A number that is not compiled in: an integer for an `Int`, and any number for a `Tensor`, which then has rank 0.
inline ParameterSpec scalar(std::string name) { return {std::move(name), detail::Role::scalar}; }

}  // namespace tilery
