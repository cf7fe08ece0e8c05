#pragma once

#include <algorithm>
#include <bit>

#include "../trace.hpp"
#include "../transcript.hpp"
#include "linkage.hpp"

namespace tilery::detail {

inline std::optional<std::int64_t> plain_number(const Binding& integer) {
  return integer.trace == 0 ? std::optional(integer.number) : std::nullopt;
}

TILERY_INLINE Transcript::Pause::Pause() {
  if (Trace* trace = Trace::active()) ++trace->transcript.pauses_;
}

TILERY_INLINE Transcript::Pause::~Pause() {
  if (Trace* trace = Trace::active()) --trace->transcript.pauses_;
}

TILERY_INLINE void Transcript::add(Entry entry) {
  if (loops_ > 0 && pauses_ == 0) entries_.push_back(entry);
}

TILERY_INLINE void Transcript::note_int(const Binding& integer, Location where) {
  add({Kind::integer, plain_number(integer), where});
}

TILERY_INLINE void Transcript::note_tensor(const Binding& tensor, Location where) {
  add({Kind::tensor, tensor.id, where});
}

TILERY_INLINE void Transcript::note(const Scalar& operand, Location where) {
  if (operand.kind == Scalar::Kind::tensor) return note_tensor(operand.binding, where);
  if (operand.kind != Scalar::Kind::real) return note_int(operand.binding, where);
  add({Kind::real, std::bit_cast<std::int64_t>(operand.real), where});
}

TILERY_INLINE void Transcript::note(const OpSignature& op, Location where) {
  add({Kind::op, reinterpret_cast<std::intptr_t>(&op), where});
}

TILERY_INLINE void Transcript::note_answer(const Binding& integer, Location where) {
  add({Kind::answer, plain_number(integer), where});
}

TILERY_INLINE void Transcript::leave_loop() {
  if (--loops_ == 0) entries_.clear();
}

TILERY_INLINE std::string Transcript::describe_change(const Entry& first, const Entry& second) {
  if (first.kind == Kind::tensor) return "got one tensor and then another";
  if (first.kind == Kind::integer) return message("got {} and then {}", *first.bits, *second.bits);
  return message("got {} and then {}", std::bit_cast<double>(*first.bits), std::bit_cast<double>(*second.bits));
}

TILERY_INLINE void Transcript::compare(std::size_t first, std::size_t second, std::int64_t outer_windows,
                                       Builder& builder, Location loop) {
  const auto is_same_call = [](const Entry& a, const Entry& b) {
    return a.kind == b.kind && line_key(a.where) == line_key(b.where) && (a.kind != Kind::op || a.bits == b.bits);
  };
  // A carried variable has its first value in one pass and an unknown one in the next, and so agrees with anything.
  const auto is_fixed = [&](const Entry& e) { return e.bits && (e.kind != Kind::tensor || *e.bits < outer_windows); };
  const auto agree = [&](const Entry& a, const Entry& b) {
    return is_same_call(a, b) && (!is_fixed(a) || !is_fixed(b) || a.bits == b.bits);
  };
  const auto begin = entries_.begin() + static_cast<std::ptrdiff_t>(first), end = entries_.end();
  const auto middle = entries_.begin() + static_cast<std::ptrdiff_t>(second);
  const auto [a, b] = std::mismatch(begin, middle, middle, end, agree);
  const bool has_other_value = a != middle && b != end && is_same_call(*a, *b);
  if (has_other_value ? a->kind != Kind::answer : a != middle || b != end) {
    const Location where = (a != middle ? a : b)->where;
    builder.warn(where.file != nullptr ? where : loop,
                 message("the body of the loop at {} was traced twice, and {} here; a C++ variable that changes in it "
                         "is not carried, so every iteration does as the last trace did; use an Int or a Tensor",
                         loop, has_other_value ? describe_change(*a, *b) : "took two different ways"));
  }
  entries_.erase(begin, middle);
}

}  // namespace tilery::detail
