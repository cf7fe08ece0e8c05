#include "jit/passes/pattern_matcher.hpp"

#include <algorithm>
#include <iterator>
#include <optional>

#include "dsl/structure.hpp"
#include "dsl/trace.hpp"

namespace tilery::detail::patterns {

namespace {

bool has_default(const OpParameter& parameter, const Argument& argument) {
  if (const auto* truth = std::get_if<bool>(&argument)) return parameter.fallback == (*truth ? "true" : "false");
  if (const auto* whole = std::get_if<std::int64_t>(&argument)) return parameter.fallback == to_text(*whole);
  if (const auto* real = std::get_if<double>(&argument)) return parameter.fallback == to_text(*real);
  if (const auto* word = std::get_if<std::string>(&argument)) return parameter.fallback == message("\"{}\"", *word);
  return std::holds_alternative<std::monostate>(argument) && parameter.fallback == "null";
}

void rename_value(Block& block, ValueId from, ValueId to) {
  for (Node& node : block.nodes) {
    for (Argument& argument : node.args) {
      if (argument == Argument(from)) argument = to;
      if (auto* list = std::get_if<std::vector<ValueId>>(&argument)) std::replace(list->begin(), list->end(), from, to);
    }
    std::replace(node.results.begin(), node.results.end(), from, to);
    for (Block& inner : node.blocks) rename_value(inner, from, to);
  }
  std::replace(block.tensor_yields.begin(), block.tensor_yields.end(), from, to);
}

class Rewriter {
 public:
  Rewriter(Graph& graph, const Rewrite& rewrite) : graph_(graph), rewrite_(rewrite), index_(graph) {}

  /// Inner blocks come first: the index points into a block only for the sake of itself and of those inside it.
  void rewrite(Block& block) {
    for (Node& node : block.nodes) {
      for (Block& inner : node.blocks) rewrite(inner);
    }
    std::map<const Node*, Block> replacements;  // Empty for the inner nodes of a match.
    for (const Node& root : block.nodes) {
      const std::optional<Match> match = match_at(block, root);
      const auto is_taken = [&](const Node* node) { return replacements.contains(node); };
      if (!match || std::any_of(match->nodes.begin(), match->nodes.end(), is_taken)) continue;
      std::optional<Block> replacement = trace(*match, root);
      if (!replacement) continue;
      for (const Node* node : match->nodes) replacements[node] = {};
      replacements[&root] = std::move(*replacement);
    }
    if (replacements.empty()) return;

    std::vector<Node> nodes;
    for (Node& node : block.nodes) {
      if (const auto found = replacements.find(&node); found != replacements.end()) {
        std::move(found->second.nodes.begin(), found->second.nodes.end(), std::back_inserter(nodes));
      } else {
        nodes.push_back(std::move(node));
      }
    }
    block.nodes = std::move(nodes);
  }

 private:
  [[nodiscard]] std::optional<Match> match_at(const Block& block, const Node& root) const {
    Match match{.index = &index_, .block = &block};
    const bool fits = root.results.size() == 1 && rewrite_.pattern(match, root.results[0]) && rewrite_.applies(match);
    return fits ? std::optional(std::move(match)) : std::nullopt;
  }

  /// The nodes of the replacement, which define the value that `root` did. Nothing if it refuses these operands: the
  /// matched ops have accepted them, and stay.
  std::optional<Block> trace(const Match& match, const Node& root) {
    Trace trace(graph_);
    trace.builder.context = graph_.contexts[root.context];
    ValueId result = ValueId::none;
    try {
      result = trace.read(rewrite_.replacement(match).binding(), root.where);
    } catch (const Error&) {
      return std::nullopt;
    }
    Block block = trace.builder.close_block();
    rename_value(block, result, root.results[0]);
    relocate(block, root.where);
    return block;
  }

  static void relocate(Block& block, Location where) {
    for (Node& node : block.nodes) {
      node.where = where;
      for (Block& inner : node.blocks) relocate(inner, where);
    }
  }

  Graph& graph_;
  const Rewrite& rewrite_;
  const GraphIndex index_;
};

}  // namespace

const Graph& Match::graph() const { return index->graph; }

const Node* Match::producer(const Argument& argument) const { return (*index)[argument].producer; }

const Node* Match::take(const Argument& argument) {
  const GraphIndex::Entry entry = (*index)[argument];
  const bool is_root = nodes.empty();
  if (entry.block != block || (!is_root && entry.uses != 1)) return nullptr;
  return nodes.emplace_back(entry.producer);
}

Tensor Match::tensor(const std::string& name) const {
  return Trace::current({}).wrap(std::get<ValueId>(captures.at(name)), {});
}

Pattern anything() {
  return Pattern([](Match& /*match*/, const Argument& /*argument*/) { return true; });
}

Pattern equal_to(Argument expected) {
  return Pattern(
      [expected = std::move(expected)](Match& /*match*/, const Argument& argument) { return argument == expected; });
}

Pattern a_constant() {
  return Pattern([](Match& match, const Argument& argument) {
    const Node* window = match.index->window_on(Role::constant, argument);
    if (window == nullptr) return false;
    const Extents& offsets = window->get<Extents>("offsets");
    return std::all_of(offsets.begin(), offsets.end(),
                       [&](const Extent& offset) { return match.graph().exprs.as_constant(offset.valid).has_value(); });
  });
}

Pattern capture(std::string name, Pattern pattern) {
  return Pattern([name = std::move(name), pattern = std::move(pattern)](Match& match, const Argument& argument) {
    if (!pattern(match, argument)) return false;
    return match.index->are_same(match.captures.emplace(name, argument).first->second, argument);
  });
}

Pattern either(Pattern first, Pattern second) {
  return Pattern([first = std::move(first), second = std::move(second)](Match& match, const Argument& argument) {
    const Match before = match;
    if (first(match, argument)) return true;
    match = before;
    return second(match, argument);
  });
}

Pattern result_of(const OpSignature& op, std::map<std::string_view, Pattern> arguments) {
  return Pattern([&op, arguments = std::move(arguments)](Match& match, const Argument& argument) {
    const Node* node = match.take(argument);
    if (node == nullptr || !node->is(op)) return false;
    return std::all_of(op.parameters.begin(), op.parameters.end(), [&](const OpParameter& parameter) {
      const Argument& given = node->arg(parameter.name);
      const auto listed = arguments.find(parameter.name);
      if (listed != arguments.end()) return listed->second(match, given);
      return parameter.fallback.empty() || has_default(parameter, given);
    });
  });
}

Pattern commuted(const OpSignature& op, const Pattern& a, const Pattern& b) {
  return either(result_of(op, {{"a", a}, {"b", b}}), result_of(op, {{"a", b}, {"b", a}}));
}

Graph apply_rewrite(Graph graph, const Rewrite& rewrite) {
  Rewriter(graph, rewrite).rewrite(graph.body);
  return graph;
}

}  // namespace tilery::detail::patterns
