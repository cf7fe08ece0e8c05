#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "dtype.hpp"
#include "error.hpp"
#include "expr.hpp"
#include "signature.hpp"

namespace tilery::detail {

enum class ValueId : std::int32_t { none = -1 };

inline constexpr std::int64_t no_bound = -1;

/// A line by the identity of its file's name, which every pass over the same code shares.
inline std::pair<std::uintptr_t, int> line_key(Location where) {
  return {reinterpret_cast<std::uintptr_t>(where.file), where.line};
}

/// An integer, with the constant bound that the user sees as `shape(d)`.
struct Extent {
  Expr valid = Expr::none;
  std::int64_t bound = no_bound;
  bool operator==(const Extent&) const = default;
};

using Extents = std::vector<Extent>;

/// A tensor of a graph. It never changes, unless it is memory: a parameter or the result of `empty`. Only `window`
/// reads memory, and only `store` writes it.
struct Value {
  DType dtype = f32;
  Extents extents{};
  bool is_memory = false;
  std::string name{};  ///< The user's name for it, if it has one.

  [[nodiscard]] int rank() const { return static_cast<int>(extents.size()); }
};

using Argument = std::variant<std::monostate, bool, std::int64_t, double, std::string, DType, std::vector<std::int64_t>,
                              Extent, Extents, ValueId, std::vector<ValueId>>;

/// What the scopes and hints around an op say of it.
struct Context {
  std::string label{};
  std::string super_kernel{};
  std::vector<std::int64_t> cube_tile{};  ///< Inner and outer of m, k and n, or nothing.
  std::vector<std::int64_t> vec_tile{};
  std::string cube_tile_line{}, vec_tile_line{};  ///< Where the two were set, for messages.
  bool operator==(const Context&) const = default;
};

struct Node;

/// Nodes that run in order. They see every value defined before them in the blocks around.
struct Block {
  std::vector<ValueId> tensor_parameters{};
  std::vector<Expr> int_parameters{};
  std::vector<Node> nodes;  // An initialiser would make clang 14 ask for the size of Node here.
  std::vector<ValueId> tensor_yields{};
  std::vector<Expr> int_yields{};
};

struct Node {
  const OpSignature* op = nullptr;
  std::vector<Argument> args{};  ///< One for each of the op's parameters.
  std::vector<ValueId> results{};
  std::vector<Expr> symbols{};  ///< The integers that it defines.
  std::vector<Block> blocks{};
  Location where{};
  int context = 0;               ///< In `Graph::contexts`.
  std::uint8_t single_dims = 0;  ///< Of a traced store: see `Box`. Only checked mode reads it.

  [[nodiscard]] bool is(const OpSignature& signature) const { return *op == signature; }
  [[nodiscard]] std::size_t position(std::string_view name) const;
  [[nodiscard]] const Argument& arg(std::string_view name) const { return args[position(name)]; }
  [[nodiscard]] Argument& arg(std::string_view name) { return args[position(name)]; }
  [[nodiscard]] bool has(std::string_view name) const { return arg(name).index() != 0; }

  template <class T>
  [[nodiscard]] const T& get(std::string_view name) const {
    return std::get<T>(arg(name));
  }
  [[nodiscard]] ValueId tensor(std::string_view name) const { return get<ValueId>(name); }
  [[nodiscard]] std::int64_t integer(std::string_view name) const { return get<std::int64_t>(name); }

  /// The tensors among its own arguments, in order.
  [[nodiscard]] std::vector<ValueId> inputs() const;
};

enum class Role : std::uint8_t { input, output, inout, constant, scalar, undeclared };

struct Parameter {
  std::string name;
  Role role = Role::input;        ///< Tracing turns `undeclared` into `input` or `inout`.
  ValueId value = ValueId::none;  ///< Memory, whose extents are constants or symbols. Not set for a scalar.
  Expr symbol = Expr::none;       ///< Of a scalar.
};

/// Code that is legal, but seldom means what it says. The runtime logs it.
struct Warning {
  Location where;
  std::string text;
};

/// A traced kernel. The tensor yields of `body` are what it returns. structure.hpp describes loops and stores.
struct Graph {
  std::string name{};
  ExprPool exprs{};
  std::vector<Value> values{};
  std::vector<Context> contexts{Context{}};
  std::vector<Parameter> parameters{};
  Block body{};
  std::vector<std::shared_ptr<const std::string>> texts{};
  std::vector<Warning> warnings{};  ///< At most one for a line.

  [[nodiscard]] const Value& operator[](ValueId id) const { return values[static_cast<std::size_t>(id)]; }
  [[nodiscard]] Value& operator[](ValueId id) { return values[static_cast<std::size_t>(id)]; }
  ValueId add(Value value);

  /// A copy of `text` that lives as long as the graph and its copies, for a `Location`.
  const char* keep(std::string text);

  /// `valid` with the bound that its expression shows.
  [[nodiscard]] Extent extent(Expr valid) const;
  [[nodiscard]] Extent extent(std::int64_t constant);

  /// As in messages: "x f32[rows, 64]".
  [[nodiscard]] std::string describe(ValueId id) const;
  [[nodiscard]] std::string describe(const Extents& extents) const;
};

[[nodiscard]] std::vector<Expr> valid_extents(const Extents& extents);

}  // namespace tilery::detail
