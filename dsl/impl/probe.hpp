#pragma once

#include "../probe.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery::detail {

TILERY_INLINE std::vector<Tensor> trace_probe(const Arguments& args) {
  Trace& trace = Trace::current(args.node.where);
  const ValueId x = args.node.tensor("x");
  if (args.word("name").empty()) trace.builder.fail(args.node.where, "the name is empty");
  if (args.has("offsets")) {
    const auto entries = static_cast<int>(args.node.get<Extents>("offsets").size());
    if (entries < trace.builder.graph[x].rank() || entries > max_rank) {
      trace.builder.fail(args.node.where,
                         message("offsets has {} entries, but needs one for each dim of {}, and at most {}", entries,
                                 trace.builder.graph.describe(x), max_rank));
    }
  }
  if (trace.probe_sink != nullptr) trace.probe_sink->trace(args);
  return {};
}

}  // namespace tilery::detail
