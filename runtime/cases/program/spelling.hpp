#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Spells the tensors and integers of a graph for a program file, and collects the ops of the blocks being written.
class Spelling {
 public:
  /// Gives each tensor parameter its own name.
  explicit Spelling(const Graph& graph);

  /// `wish`, or a name near it, that nothing else has.
  [[nodiscard]] std::string claim(std::string_view wish);
  /// Gives a tensor or a symbol a name, and gives that.
  const std::string& define(ValueId tensor);
  const std::string& define(Expr symbol);
  /// Makes `name`, which was claimed, that of a tensor unless it has one.
  void reserve(ValueId tensor, const std::string& name);
  /// Spells `tensor` as `other` from now on.
  void alias(ValueId tensor, ValueId other);
  [[nodiscard]] bool is_defined(ValueId tensor) const { return tensors_.contains(tensor); }
  [[nodiscard]] bool is_defined(Expr symbol) const { return integers_.contains(symbol); }
  [[nodiscard]] const std::string& name_of(ValueId tensor) const { return tensors_.at(tensor); }

  // These give JSON. A long part of an expression goes into a `let` op of the open block.
  [[nodiscard]] std::string json(ValueId tensor) const;
  [[nodiscard]] std::string json(Expr integer);
  /// With its bound, if that is not the one that a reader would find.
  [[nodiscard]] std::string json(Extent extent);

  void open_block() { blocks_.emplace_back(); }
  void add_op(std::string op) { blocks_.back().ops.push_back(std::move(op)); }
  /// Gives the block's ops.
  [[nodiscard]] std::vector<std::string> close_block();

 private:
  enum class Binds { comparison, sum, product, tightly };
  struct Phrase {
    std::string text;
    Binds binds;
  };
  struct OpenBlock {
    std::vector<std::string> ops{};
    std::vector<Expr> lets{};
  };

  Phrase phrase(Expr integer);
  Phrase sum_phrase(const Linear& sum);
  std::string operand(Expr integer, Binds at_least);
  std::string claim_identifier(std::string wish);

  const Graph& graph_;
  std::map<std::string, std::size_t> claims_;  ///< With how often each name was wished for again.
  std::map<ValueId, std::string> tensors_;
  std::map<ValueId, std::string> reserved_;
  std::map<Expr, std::string> integers_;
  std::vector<OpenBlock> blocks_;
};

}  // namespace tilery::detail
