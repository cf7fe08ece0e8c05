// Code that is legal, but seldom means what it says.
#include <string>
#include <tilery/tilery.hpp>
#include <utility>

#include "tests/support/captured_stderr.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"

using namespace tilery;

namespace {

std::string suspect_line;

/// Marks the line that a warning must name.
template <class T>
T&& suspect(T&& value, Location where = Location::current()) {
  suspect_line = detail::to_text(where);
  return std::forward<T>(value);
}

/// What a kernel of a `state` and an `x` logs.
template <class Function>
std::string log_of(const Function& function, std::int64_t rows = 10, Signature signature = {}) {
  const CapturedStderr log;
  const Kernel kernel = signature.empty() ? jit("k", function) : jit("k", function, signature);
  kernel(counting({2, 3}), counting({rows, 3}));
  return log.text();
}

template <class Function>
void check_warns(const std::string& text, const Function& function) {
  const std::string log = log_of(function);
  CHECK_THAT(log, mentions("warn") && mentions(suspect_line + ": ") && mentions(text));
  CHECK(std::ranges::count(log, '\n') == 1);
}

Tensor accumulate_by_name(Tensor state, Tensor x) {
  Tensor h = state(0);
  for (Int i : loop(x.shape(0))) h += suspect(x(i));
  return h;
}

}  // namespace

TEST_CASE("a warning is logged once for all variants of a kernel, at level warn", "[dsl][warning]") {
  const ScopedOption backend("backend", GENERATE(from_range(backend_names())));
  const CapturedStderr log;
  const Kernel kernel = jit("k", accumulate_by_name);
  const Array state = counting({2, 1});
  CHECK(values(kernel(state, counting({4, 1}))[0]) == Floats{6});
  CHECK(values(kernel(state, counting({5, 1}))[0]) == Floats{10});
  CHECK(values(state) == Floats{0, 1});
  const ScopedOption quiet("log_level", "error");
  jit("other", accumulate_by_name)(state, counting({4, 1}));
  CHECK(std::ranges::count(log.text(), '\n') == 1);
}

TEST_CASE("an update of a name for memory warns if it never reaches that memory", "[dsl][warning]") {
  check_warns("leaves arg0 f32[2, 3] as it was, where NumPy would store", accumulate_by_name);
  check_warns("NumPy", [](Tensor state, Tensor x) {
    state *= suspect(x(0));
    return state;
  });
  check_warns("NumPy", [](Tensor state, Tensor x) {
    Tensor h = state(0), c = state(1);
    for (Int i : loop(10)) {
      cond(i > 2, [&] { h -= suspect(x(i)); });
      c += x(i);
    }
    state(1) = c;
    return h;
  });
  check_warns("NumPy", [](Tensor state, Tensor x) {
    const Tensor scratch = empty({2, 3}, f32);
    scratch(all) = state;
    Tensor row = scratch(0);
    row /= suspect(x(1));
    return scratch + row;
  });
}

TEST_CASE("an update that is stored back, or that nothing could miss, does not warn", "[dsl][warning]") {
  CHECK(log_of([](Tensor state, Tensor x) { state(1) = accumulate_by_name(state, x) / 2; }) == "");
  CHECK(log_of(accumulate_by_name, 10, {input("state", {2, 3}), input("x", {"n", 3})}) == "");
  CHECK(log_of([](Tensor state, Tensor x) { return accumulate_by_name(clone(state), x); }) == "");
  CHECK(log_of([](Tensor state, Tensor x) {
          const Tensor scratch = empty({2, 3}, f32);
          scratch(all) = state;
          return accumulate_by_name(scratch, x);
        }) == "");
  CHECK(log_of([](Tensor state, Tensor x) {
          Tensor h = state(0);
          for (Int i : loop(10)) h = h + x(i);
          return h;
        }) == "");
}

TEST_CASE("a C++ variable that changes between two traces of a body warns", "[dsl][warning]") {
  const auto check_body = [](const std::string& text, auto step) {
    check_warns(text, [&](Tensor state, Tensor x) {
      Tensor total = clone(state(0));
      int at = 0;
      for (Int i : loop(10)) total = step(total, state, x, i, at++);
      return total;
    });
  };
  check_body("got 0 and then 1", [](Tensor t, Tensor, Tensor x, Int, int at) { return t + x(suspect(at)); });
  check_body("got 0 and then 1",
             [](Tensor t, Tensor, Tensor x, Int i, int at) { return t + x((i + suspect(at)) % 5); });
  check_body("got 0 and then 0.5", [](Tensor t, Tensor, Tensor, Int, int at) { return t * suspect(at * 0.5); });
  check_body("one tensor and then another",
             [](Tensor t, Tensor state, Tensor x, Int, int at) { return t + suspect(at == 0 ? state : x)(1); });
  check_body("two different ways",
             [](Tensor t, Tensor, Tensor, Int, int at) { return at == 0 ? suspect(t) + 1 : t - 1; });
  check_body("got 0 and then 1", [](Tensor t, Tensor state, Tensor, Int, int at) {
    for (Int j : loop(2)) state(j) = suspect(at);
    return t + 1;
  });
}

TEST_CASE("what follows from a carried variable may differ between the traces", "[dsl][warning]") {
  CHECK(log_of([](Tensor state, Tensor x) {
          Tensor a = state(0), b = state(1);
          Int at = 0, step = 1;
          for (Int i : loop(4)) {
            for (int k = 0; k < 3; ++k) a = a + x(at + k) * (12 / step) + min(at, 5);
            for (Int j : loop(at)) b = b + x(j);
            cond(i > 0 && at < 3, [&] { std::swap(a, b); });
            a = a + sum(x(Slice{0, min(at, 4)})) + x(Slice{0, min(at, 4)}).shape(0).value();
            if (step.is_constant()) b = b + 0;
            at += 1;
            step *= 2;
          }
          return a + b;
        }) == "");
}

TEST_CASE("a bound warns as a count, but only where there is a tail", "[dsl][warning]") {
  const auto means = [](Tensor state, Tensor x) {
    for (Slice rows : tiles(x.shape(0), 4)) state(0) += sum(x(rows)) / suspect(x(rows)).shape(0);
  };
  check_warns("div: the count comes from shape()", means);
  CHECK(log_of(means, 12) == "");
  check_warns("valid_shape()", [](Tensor state, Tensor x) {
    const Tensor tail = x(Slice{8, 12});
    state(0) = sum(tail) / (suspect(tail).shape(0) * tail.shape(1) - 1);
  });
  check_warns("div: ", [](Tensor, Tensor x) {
    Int count = 0;
    for (Slice rows : tiles(10, 4)) count += x(rows).shape(0);
    return sum(x) / suspect(count);
  });
}

TEST_CASE("a bound does not warn as a size or an offset", "[dsl][warning]") {
  CHECK(log_of([](Tensor state, Tensor x) {
          for (Int i : loop(3)) {
            const Tensor tile = view(x, {4, 3}, {i * 4, 0});
            const Int offset = i * tile.shape(0);
            state(0) += sum(tile) / tile.valid_shape(0) / tile.shape(1) / (offset + tile.valid_shape(0)) * offset;
            state(1) = full({}, i) * tile.shape(0) + sum(tile) / min(tile.shape(0), 10 - offset);
          }
        }) == "");
}
