// Run-time loops and branches.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tensor.hpp"

namespace tilery {

struct LoopOptions {
  std::string name{};
  std::vector<std::int64_t> unroll{};  ///< Has no effect, but its counts must be positive.
  bool parallel = false;               ///< Asserts that the iterations are independent. Checked mode verifies it.
};

namespace detail {

/// A run-time loop as a C++ range. Its body runs while tracing, until the variables that it carries are known.
class Loop {
 public:
  Loop(IntOperand start, IntOperand stop, IntOperand step, LoopOptions options, Location where);
  ~Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  void open();
  /// Ends a pass over the body. The loop is open again afterwards if it needs another.
  void close();
  [[nodiscard]] bool is_open() const;
  [[nodiscard]] Int index() const;
  [[nodiscard]] Slice tile() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

template <class Element, Element (Loop::*element)() const>
class LoopRange {
 public:
  struct End {};
  struct Iterator {
    Loop* loop;
    Element operator*() const { return (loop->*element)(); }
    void operator++() const { loop->close(); }
    bool operator!=(End /*end*/) const { return loop->is_open(); }
  };

  LoopRange(IntOperand start, IntOperand stop, IntOperand step, const LoopOptions& options)
      : loop_(start, stop, step, options, stop.where) {}

  Iterator begin() {
    loop_.open();
    return {&loop_};
  }
  End end() { return {}; }

 private:
  Loop loop_;
};

using IndexRange = LoopRange<Int, &Loop::index>;
using TileRange = LoopRange<Slice, &Loop::tile>;

/// One side of a `cond`, borrowed for the call.
struct Branch {
  template <class Body>
  explicit Branch(Body& body) : closure(&body), run([](void* target) { (*static_cast<Body*>(target))(); }) {}

  void* closure;
  void (*run)(void*);
};

void trace_cond(const Bool& predicate, Branch when_true, Branch when_false, Location where);

}  // namespace detail

/// `for (Int i : loop(n))` runs at run time. Iterations share the cores when that cannot change the result. A `Tensor`
/// or `Int` from outside that the body assigns to is carried from one iteration to the next.
inline detail::IndexRange loop(IntOperand stop, const LoopOptions& options = {}) { return {0, stop, 1, options}; }
inline detail::IndexRange loop(IntOperand start, IntOperand stop, const LoopOptions& options = {}) {
  return {start, stop, 1, options};
}
inline detail::IndexRange loop(IntOperand start, IntOperand stop, IntOperand step, const LoopOptions& options = {}) {
  return {start, stop, step, options};
}

/// `for (Slice rows : tiles(n, 64))` covers [0, n) in tiles, of which the last may be shorter.
inline detail::TileRange tiles(IntOperand n, IntOperand size, const LoopOptions& options = {}) {
  return {0, n, size, options};
}

/// Traces both branches and runs one. Both may store and rebind.
template <std::invocable WhenTrue, std::invocable WhenFalse>
void cond(const Bool& predicate, WhenTrue when_true, WhenFalse when_false, Location where = Location::current()) {
  detail::trace_cond(predicate, detail::Branch(when_true), detail::Branch(when_false), where);
}

template <std::invocable WhenTrue>
void cond(const Bool& predicate, WhenTrue when_true, Location where = Location::current()) {
  auto nothing = [] {};
  detail::trace_cond(predicate, detail::Branch(when_true), detail::Branch(nothing), where);
}

}  // namespace tilery
