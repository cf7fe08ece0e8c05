#pragma once

#include <algorithm>
#include <atomic>
#include <utility>

#include "../scopes.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery::detail {

// Shared between binaries, like the active trace.
[[gnu::visibility("default")]] inline std::atomic<std::uint64_t> scope_count = 0;

TILERY_INLINE Variable::Variable(Kind kind, Binding binding) noexcept : binding_(binding), kind_(kind) {
  if (Trace* trace = Trace::active()) trace->scopes.note_birth(*this);
}

TILERY_INLINE Variable::~Variable() {
  if (Trace* trace = Trace::active()) trace->scopes.note_death(*this);
}

TILERY_INLINE Variable& Variable::operator=(const Variable& other) {
  if (this == &other) return *this;
  if (Trace* trace = Trace::active()) {
    kind_ == Kind::tensor ? trace->transcript.note_tensor(other.binding_, {})
                          : trace->transcript.note_int(other.binding_, {});
    trace->scopes.assign(*this, kind_ == Kind::tensor ? trace->rebind(binding_, other.binding_) : other.binding_);
  } else {
    binding_ = other.binding_;
  }
  return *this;
}

TILERY_INLINE void Scopes::open(Location where) { open_.push_back({.number = ++scope_count, .where = where}); }

TILERY_INLINE std::vector<Scopes::Change> Scopes::close() {
  Scope scope = std::move(open_.back());
  open_.pop_back();
  if (scope.living > 0) {
    record(scope.where,
           "a Tensor or Int made in this body outlives it, as when a vector grows; make it before, and assign to it");
  }
  raise_recorded_error();
  for (Change& change : scope.changes) change.after = std::exchange(change.variable->binding_, change.before);
  return std::move(scope.changes);
}

TILERY_INLINE void Scopes::abandon() noexcept {
  record(open_.back().where,
         "this loop or branch was left early, by break, return, goto or an exception; a traced "
         "body runs to its end, so use cond to skip work");
  open_.pop_back();
}

TILERY_INLINE void Scopes::assign(Variable& variable, const Binding& binding) {
  if (!open_.empty() && variable.scope_ < open_.back().number) {
    std::vector<Change>& changes = open_.back().changes;
    if (std::none_of(changes.begin(), changes.end(), [&](const Change& c) { return c.variable == &variable; })) {
      changes.push_back({&variable, variable.kind_ == Variable::Kind::tensor, variable.binding_});
    }
  }
  variable.binding_ = binding;
}

TILERY_INLINE void Scopes::note_birth(Variable& variable) noexcept {
  if (open_.empty()) return;
  variable.scope_ = open_.back().number;
  ++open_.back().living;
}

TILERY_INLINE void Scopes::note_death(const Variable& variable) noexcept {
  if (open_.empty()) return;
  if (variable.scope_ == open_.back().number) {
    --open_.back().living;
  } else {
    record(open_.back().where, "a Tensor or Int made outside this body is destroyed in it, as when a vector grows");
  }
}

TILERY_INLINE void Scopes::record(Location where, const char* text) noexcept {
  if (error_ != nullptr) return;
  error_where_ = where;
  error_ = text;
}

TILERY_INLINE void Scopes::raise_recorded_error() const {
  if (error_ != nullptr) throw Error(error_where_, "{}", error_);
}

}  // namespace tilery::detail
