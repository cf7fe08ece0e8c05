#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "dsl/apply.hpp"
#include "dsl/trace.hpp"
#include "runtime/cases/program/names.hpp"

namespace tilery::detail {

/// Gives the values in a program file their meaning in a trace, by the names defined so far.
struct ArgumentReader {
  /// One input for each of the op's parameters, from the object `args` and the op's defaults.
  [[nodiscard]] std::vector<Input> inputs(const OpSignature& op, const nlohmann::json& args) const;

  /// Whether `value` is spelt as a tensor: "%name".
  [[nodiscard]] static bool is_tensor(const nlohmann::json& value);
  [[nodiscard]] Tensor tensor(const std::string& name) const;
  [[nodiscard]] Tensor tensor_reference(const nlohmann::json& value) const;
  /// A number, an expression, or an object that gives one of them a bound.
  [[nodiscard]] Extent extent(const nlohmann::json& value) const;
  [[nodiscard]] Extents extents(const nlohmann::json& list) const;
  [[nodiscard]] Int integer(const nlohmann::json& value) const { return Int(trace.bind(extent(value))); }
  /// 1 if the integer `value` is not 0, or else 0.
  [[nodiscard]] Expr truth(const nlohmann::json& value) const;
  [[nodiscard]] Operand operand(const nlohmann::json& value) const;

  /// Names a result. Null drops it.
  void define(const nlohmann::json& name, const Tensor& result);
  void define(const nlohmann::json& name, const Int& result);

  Trace& trace;
  Location where{};  ///< Of the op being read.
  Names<Binding> tensors{};
  Names<Extent> integers{};
};

}  // namespace tilery::detail
