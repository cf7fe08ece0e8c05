#include "runtime/cases/program/op_reader.hpp"

#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "dsl/hints.hpp"
#include "jit/lower/op_table.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/cases/program/syntax_ops.hpp"
#include "runtime/io/json.hpp"

namespace tilery::detail {
namespace {

using nlohmann::json;

const json& list_at(const json& object, std::string_view key) {
  static const json no_entries = json::array();
  const json* list = json_optional(object, key);
  return list != nullptr ? json_array(*list, key) : no_entries;
}

Location location_from(std::string_view text, Graph& graph) {
  const std::size_t colon = text.rfind(':');
  const std::string_view digits = text.substr(colon + 1);
  int line = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), line).ptr;
  const bool has_line = colon != std::string_view::npos && line > 0 && end == digits.data() + digits.size();
  return {graph.keep(std::string(has_line ? text.substr(0, colon) : text)), has_line ? line : 0};
}

/// Changes what an op has from the loop or branch around it.
void read_context(const json& op, Context& context, Location where) {
  if (const json* label = json_optional(op, "label")) context.label = json_string(*label, "label");
  if (const json* name = json_optional(op, "super_kernel")) context.super_kernel = json_string(*name, "super_kernel");
  if (const json* tile = json_optional(op, "vec_tile")) {
    const std::vector<std::int64_t> shape = json_integers(*tile, "vec_tile");
    set_vec_tile_shapes(Shape(shape.begin(), shape.end()), where);
  }
  if (const json* tile = json_optional(op, "cube_tile")) {
    std::vector<CubeTile> blocks;
    for (const json& entry : json_array(*tile, "cube_tile")) {
      const std::vector<std::int64_t> pair = json_integers(entry, "an entry of cube_tile");
      if (pair.size() == 2) blocks.push_back({pair[0], pair[1]});
    }
    if (blocks.size() != 3 || tile->size() != 3) throw Error("cube_tile must hold [inner, outer] for m, k and n");
    set_cube_tile_shapes(blocks[0], blocks[1], blocks[2], where);
  }
}

class OpReader {
 public:
  explicit OpReader(ArgumentReader& reader) : reader_(reader), builder_(reader.trace.builder) {}

  void trace_list(const json& block, const std::string& place) {
    const Location outer = reader_.where;
    const json& ops = json_array(json_member(block, "ops", place.empty() ? "the program" : place), "ops");
    if ((op_count_ += ops.size()) > max_program_ops) {
      throw Error("the program has more than {} ops, which is the limit", max_program_ops);
    }
    for (std::size_t i = 0; i < ops.size(); ++i) {
      trace_entry(ops[i], message("{}{}ops[{}]", place, place.empty() ? "" : ".", i));
    }
    reader_.where = outer;
  }

 private:
  void trace_entry(const json& op, const std::string& place) {
    const std::string& name = json_string(json_member(op, "op", place), place + ": op");
    const json* at = json_optional(op, "at");
    const Location where = location_from(at != nullptr ? json_string(*at, place + ": at") : place, builder_.graph);
    reader_.where = where;
    const Context outer = builder_.context;
    try {
      read_context(op, builder_.context, where);
      define_all(list_at(op, "out"), trace_op(name, op, place), "out");
    } catch (const Error& error) {
      // The DSL names the op by itself, and the innermost op is the one at fault.
      if (std::exchange(has_failed_, true) || to_text(error.where()) == to_text(where)) throw;
      throw Error(error.kind(), where, "{}: {}", name, error.what());
    }
    builder_.context = outer;
  }

  std::vector<TracedValue> trace_op(const std::string& name, const json& op, const std::string& place) {
    static const json no_args = json::object();
    const json* given = json_optional(op, "args");
    const json& args = given != nullptr ? json_object(*given, "args") : no_args;
    check_keys(name, op);
    if (name == "loop") return trace_loop(args, json_member(op, "body", "the op"), place + ".body");
    if (name == "cond") return trace_branches(args, op, place);
    if (const SyntaxOp trace = find_syntax_op(name)) return trace(reader_, args);
    const OpSignature* signature = find_op(name);
    if (signature == nullptr) throw Error(reader_.where, "unknown op {}; docs/ops.md lists the ops", in_quotes(name));
    const std::vector<Tensor> results = apply_all(*signature, reader_.inputs(*signature, args), reader_.where);
    return {results.begin(), results.end()};
  }

  static void check_keys(const std::string& name, const json& op) {
    check_json_keys(
        op, {"op", "args", "out", "super_kernel", "label", "cube_tile", "vec_tile", "at", "body", "then", "else"},
        "the op");
    if (name != "loop" && op.contains("body")) throw Error("only a loop has a body");
    if (name != "cond" && (op.contains("then") || op.contains("else"))) throw Error("only a cond has branches");
  }

  void define_all(const json& names, const std::vector<TracedValue>& values, std::string_view key) {
    if (names.size() != values.size()) throw Error("{} has {} names, but needs {}", key, names.size(), values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::visit([&](const auto& value) { reader_.define(names[i], value); }, values[i]);
    }
  }

  [[nodiscard]] std::vector<Carried> read_carried(const json& list) const {
    std::vector<TracedValue> values;
    for (const json& value : list) {
      values.push_back(ArgumentReader::is_tensor(value)
                           ? TracedValue(clone({reader_.tensor_reference(value), reader_.where}))
                           : TracedValue(reader_.integer(value)));
    }
    return reader_.trace.carry(values, reader_.where);
  }

  void open_block() {
    if (++depth_ > max_program_nesting) {
      throw Error("loops and branches nest deeper than the limit of {} levels", max_program_nesting);
    }
    reader_.tensors.open_block();
    reader_.integers.open_block();
  }

  /// Gives what the block yields.
  std::vector<Carried> close_block(const json& block) {
    std::vector<Carried> yields = read_carried(list_at(block, "yield"));
    reader_.tensors.close_block();
    reader_.integers.close_block();
    --depth_;
    return yields;
  }

  [[nodiscard]] LoopHead read_loop_head(const json& args) const {
    const json *name = json_optional(args, "name"), *parallel = json_optional(args, "parallel");
    return {.start = builder_.exprs.constant(0),
            .stop = reader_.extent(json_member(args, "count", "args")).valid,
            .step = builder_.exprs.constant(1),
            .name = name != nullptr ? json_string(*name, "name") : "",
            .unroll = json_integers(list_at(args, "unroll"), "unroll"),
            .parallel = parallel != nullptr && json_bool(*parallel, "parallel"),
            .where = reader_.where};
  }

  std::vector<TracedValue> trace_loop(const json& args, const json& body, const std::string& place) {
    check_json_keys(args, {"count", "carry", "name", "unroll", "parallel"}, "args");
    check_json_keys(body, {"counter", "index", "carry", "ops", "yield"}, "the body");
    const LoopHead head = read_loop_head(args);
    const std::vector<Carried> inside = builder_.begin_loop(head, read_carried(list_at(args, "carry")));
    open_block();
    if (const json* name = json_optional(body, "counter")) reader_.define(*name, reader_.trace.loop_index());
    define_all(list_at(body, "carry"), reader_.trace.wrap(inside), "the carry of the body");
    trace_list(body, place);
    const json* shown = json_optional(body, "index");
    const Expr index = shown != nullptr ? reader_.extent(*shown).valid : Expr::none;
    return reader_.trace.wrap(builder_.end_loop(close_block(body), index));
  }

  std::vector<Carried> trace_branch(const json& block, const std::string& place) {
    check_json_keys(block, {"ops", "yield"}, "a branch");
    open_block();
    trace_list(block, place);
    return close_block(block);
  }

  std::vector<TracedValue> trace_branches(const json& args, const json& op, const std::string& place) {
    check_json_keys(args, {"predicate"}, "args");
    builder_.begin_cond(reader_.truth(json_member(args, "predicate", "args")), reader_.where);
    const std::vector<Carried> when_true = trace_branch(json_member(op, "then", "the op"), place + ".then");
    builder_.begin_else();
    std::vector<Carried> when_false;
    if (!when_true.empty() || json_optional(op, "else") != nullptr) {
      when_false = trace_branch(json_member(op, "else", "a cond with results"), place + ".else");
    }
    return reader_.trace.wrap(builder_.end_cond(when_true, when_false));
  }

  ArgumentReader& reader_;
  Builder& builder_;
  std::size_t op_count_ = 0;
  std::size_t depth_ = 0;
  bool has_failed_ = false;
};

}  // namespace

void trace_ops(const json& program, ArgumentReader& reader) { OpReader(reader).trace_list(program, ""); }

}  // namespace tilery::detail
