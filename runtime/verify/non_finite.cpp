#include "runtime/verify/non_finite.hpp"

#include "dsl/structure.hpp"
#include "runtime/verify/array_text.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/walker.hpp"
#include "runtime/verify/writers.hpp"

namespace tilery::detail {
namespace {

NonFiniteCount count_in(const Plane& plane, const std::vector<ValueId>& values) {
  NonFiniteCount total;
  for (const ValueId value : values) {
    const auto [nans, infinities] = count_non_finite(plane[value]);
    total = {total.nans + nans, total.infinities + infinities};
  }
  return total;
}

class OriginLog final : public Observer {
 public:
  void ran(const OpCall& call, std::span<const LoopPosition> loops) override {
    if (call.node.is(empty_op) || (has_nan_ && has_infinity_)) return;
    const NonFiniteCount after = count_in(call.plane, call.node.results);
    if (after.nans + after.infinities == 0) return;
    const NonFiniteCount before = count_in(call.plane, call.node.inputs());
    const auto note = [&](bool& is_known, std::string_view what) {
      if (std::exchange(is_known, true)) return;
      lines.push_back(message("the first {} comes from {}", what, writer_of(call.graph, call.node, loops)));
    };
    if (after.nans > 0 && before.nans == 0) note(has_nan_, "NaN");
    if (after.infinities > 0 && before.infinities == 0) note(has_infinity_, "infinity");
  }

  std::vector<std::string> lines;

 private:
  bool has_nan_ = false;
  bool has_infinity_ = false;
};

}  // namespace

std::vector<std::string> non_finite_origins(const Graph& graph, ArgumentSpan args) {
  OriginLog log;
  try {
    interpret(graph, with_own_outputs(graph, args), &log);
  } catch (const Error& error) {
    log.lines.push_back(message("the search for its origin stopped at work that it cannot repeat: {}", error.what()));
  }
  return log.lines;
}

}  // namespace tilery::detail
