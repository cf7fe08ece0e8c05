#include "jit/passes/fold_identity.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <variant>

namespace tilery::detail {
namespace {

/// Spells a node, with the digests of its inputs in their place.
class FoldSpelling {
 public:
  FoldSpelling(const Graph& graph, const std::map<ValueId, FoldIdentity>& known) : graph_(graph), known_(known) {}

  void add(std::monostate /*absent*/) {}
  void add(std::integral auto number) { text_ += message("{},", number); }
  void add(double number) { add(std::bit_cast<std::uint64_t>(number)); }
  void add(std::string_view word) { text_ += message("{}:{}", word.size(), word); }
  void add(DType dtype) { add(name_of(dtype)); }
  void add(Extent extent) { add(graph_.exprs.as_constant(extent.valid).value()); }

  void add(ValueId id) {
    const FoldIdentity& input = known_.at(id);
    for (const std::size_t word : input.digest) add(word);
    parameters_.insert(parameters_.end(), input.parameters.begin(), input.parameters.end());
  }

  template <class Item>
  void add(const std::vector<Item>& items) {
    add(items.size());
    for (const Item& item : items) add(item);
  }

  void add(const Node& node) {
    add(node.op->name);
    for (const Argument& argument : node.args) {
      add(argument.index());
      std::visit([this](const auto& value) { add(value); }, argument);
    }
  }

  void add_parameter(std::size_t position) {
    parameters_.push_back(position);
    add(position);
  }

  /// Of `result`, which is the next one of what has been spelled.
  FoldIdentity identify(ValueId result) {
    add(graph_[result].dtype);
    add(graph_[result].extents);
    std::ranges::sort(parameters_);
    parameters_.erase(std::unique(parameters_.begin(), parameters_.end()), parameters_.end());
    const std::hash<std::string> hash;
    return {{hash(text_), hash({text_.rbegin(), text_.rend()})}, parameters_};
  }

 private:
  const Graph& graph_;
  const std::map<ValueId, FoldIdentity>& known_;
  std::string text_;
  std::vector<std::size_t> parameters_;
};

}  // namespace

std::vector<FoldIdentity> identify_folds(const Graph& prelude) {
  std::map<ValueId, std::size_t> positions;
  for (std::size_t i = 0; i < prelude.parameters.size(); ++i) positions[prelude.parameters[i].value] = i;

  std::map<ValueId, FoldIdentity> known;
  for (const Node& node : prelude.body.nodes) {
    for (const ValueId input : node.inputs()) {
      if (known.contains(input)) continue;
      FoldSpelling parameter(prelude, known);
      parameter.add_parameter(positions.at(input));
      known[input] = parameter.identify(input);
    }
    FoldSpelling spelling(prelude, known);
    spelling.add(node);
    for (const ValueId result : node.results) known[result] = spelling.identify(result);
  }

  std::vector<FoldIdentity> folds;
  for (const ValueId yield : prelude.body.tensor_yields) folds.push_back(known.at(yield));
  return folds;
}

}  // namespace tilery::detail
