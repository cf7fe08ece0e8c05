#pragma once

#include <algorithm>
#include <array>

#include "../control.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery::detail {

/// A variable that either branch of a `cond` rebinds, with what it stands for after each.
struct Rebound {
  Variable* variable;
  bool is_tensor;
  std::array<Binding, 2> paths;

  [[nodiscard]] bool is_unset() const { return is_tensor && (paths[0].trace == 0 || paths[1].trace == 0); }
};

inline void trace_branch(Trace& trace, Branch branch, std::size_t side, std::vector<Rebound>& rebound, Location where) {
  trace.scopes.open(where);
  try {
    branch.run(branch.closure);
  } catch (...) {
    trace.scopes.abandon();
    trace.builder.abandon();
    throw;
  }
  for (const Scopes::Change& change : trace.scopes.close()) {
    auto entry =
        std::find_if(rebound.begin(), rebound.end(), [&](Rebound& r) { return r.variable == change.variable; });
    if (entry == rebound.end())
      entry = rebound.insert(entry, {change.variable, change.is_tensor, {change.before, change.before}});
    entry->paths[side] = change.after;
  }
}

TILERY_INLINE void trace_cond(const Bool& predicate, Branch when_true, Branch when_false, Location where) {
  Trace& trace = Trace::current(where);
  std::vector<Rebound> rebound;
  trace.transcript.note_int(predicate.as_int().binding(), where);
  trace.builder.begin_cond(trace.read_int(predicate.as_int().binding(), where).valid, where);
  trace_branch(trace, when_true, 0, rebound, where);
  trace.builder.begin_else();
  trace_branch(trace, when_false, 1, rebound, where);

  std::array<std::vector<Carried>, 2> yields;
  for (const Rebound& entry : rebound) {
    if (entry.is_unset()) continue;
    for (const std::size_t side : {0, 1})
      yields[side].push_back(trace.carry(entry.paths[side], entry.is_tensor, where));
  }
  const std::vector<Carried> chosen = trace.builder.end_cond(yields[0], yields[1]);
  auto next = chosen.begin();
  for (const Rebound& entry : rebound) {
    Binding joined = entry.is_unset() ? Binding{} : trace.bind_carried(*next++);
    joined.is_loose = entry.paths[0].is_loose || entry.paths[1].is_loose;
    trace.scopes.assign(*entry.variable, joined);
  }
}

}  // namespace tilery::detail
