#include <cstdint>
#include <tuple>

#include "dsl/control.hpp"
#include "dsl/primitives.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

/// Small whole numbers, so that sums are exact in any order.
Array whole_numbers(const Extents& shape, std::uint64_t seed = 1, DType dtype = f32) {
  return Array::random(shape, i32, {.seed = seed, .low = -4, .high = 5}).to(dtype);
}

/// For each loop in the order of the text: 'b' if it runs in batches, 's' if it is one serial step, and else '-'.
template <class Function, class... Args>
std::string loop_kinds(const Function& function, const Args&... args) {
  const Kernel kernel = jit("k", function);
  std::string kinds;
  detail::for_each_statement(plan_of(kernel, {args...}).body, [&](const detail::Statement& statement) {
    if (const auto* nest = statement.as<detail::LoopNest>())
      kinds += !nest->batch ? '-' : nest->is_parallel ? 'b' : 's';
  });
  return kinds;
}

/// Compares with the interpreter on every back end, and checks that the loops run as meant.
template <class Function, class... Args>
void check_loops(const std::string& kinds, const Function& function, const Args&... args) {
  CHECK(loop_kinds(function, args...) == kinds);
  Everywhere{function}(args...);
}

void centre_in_blocks(Tensor x, Tensor y) {
  constexpr int block = 16;
  for (const Int row : loop(x.shape(0))) {
    Tensor sums = full({block}, 0);
    for (const Slice part : tiles(x.shape(1), block)) sums += pad(x(row, part), {0, block - (part.stop - part.start)});
    const Tensor total = sum(sums);
    for (const Slice part : tiles(x.shape(1), block)) y(row, part) = x(row, part) - total;
  }
}

void scan_channels(Tensor x, Tensor b, Tensor y) {
  for (const Slice channels : tiles(x.shape(1), 3)) {
    Tensor state = full({channels.stop - channels.start, b.shape(1)}, 0);
    for (const Int t : loop(x.shape(0))) {
      state = unsqueeze(x(t, channels) * 2, 1) * b(t) - state;
      y(t, channels) = sum(state * b(t), {.dim = 1});
    }
  }
}

}  // namespace

TEST_CASE("a loop over rows runs as a batch", "[batch]") {
  const std::int64_t rows = GENERATE(2, 37, 600), columns = GENERATE(1, 5, 16, 35);
  CAPTURE(rows, columns);
  const Array x = whole_numbers({rows, columns}), y = Array::zeros({rows, columns});
  const auto one_step = [](Tensor x, Tensor y) {
    for (const Int i : loop(x.shape(0))) y(i) = x(i) * 2 + i - sum(x(i));
  };
  check_loops("b", one_step, x, y);
  const auto backwards_through_scratch = [](Tensor x, Tensor y) {
    for (const Int i : loop(x.shape(0))) {
      Tensor scratch = empty({2, x.shape(1)}, f32);
      scratch(0) = x(x.shape(0) - 1 - i) + 1;
      scratch(1) = x(i);
      y(i) = y(i) + amax(scratch, {.dim = 0});
    }
  };
  check_loops("b", backwards_through_scratch, x, y);
}

TEST_CASE("a batch ends where extents, quotients or branches change", "[batch]") {
  const std::int64_t rows = GENERATE(7, 45, 150);
  CAPTURE(rows);
  const Array x = whole_numbers({rows, 21}), y = Array::zeros({rows, 21});
  const auto tails = [](Tensor x, Tensor y) {
    for (const Slice i : tiles(x.shape(0), 4)) {
      for (const Slice j : tiles(x.shape(1), 8)) y(i, j) = x(i, j) + sum(x(i, j), {.dim = 0}) + j.start;
    }
  };
  check_loops("bb", tails, x, y);
  const auto flat_grid = [](Tensor x, Tensor y) {
    for (const Int id : loop(x.shape(0) * 21)) y(id / 21, id % 21) = x(id / 21, id % 21) * (id % 5);
  };
  check_loops("b", flat_grid, x, y);
  const auto window = [](Tensor x, Tensor y) {
    for (const Int i : loop(x.shape(0))) y(i) = sum(x(Slice{max(i - 3, 0), i + 4}), {.dim = 0});
  };
  check_loops("b", window, x, y);
  const auto branch = [](Tensor x, Tensor y) {
    for (const Int i : loop(x.shape(0))) {
      Tensor row = x(i) + 1;
      cond(i == 3 || i > 30, [&] { row = row * x(i - 1); });
      y(i) = row;
    }
  };
  check_loops("b", branch, x, y);
}

TEST_CASE("a routine runs for each iteration of a batch", "[batch]") {
  const std::int64_t rows = GENERATE(2, 300), columns = GENERATE(3, 40);
  CAPTURE(rows, columns);
  const auto scans = [](Tensor x, Tensor y) {
    for (const Int i : loop(x.shape(0))) {
      for (const Slice part : tiles(x.shape(1), 2)) {
        y(i, part) = cumsum(x(i, part) + i, {.dim = 0}) * sort(x(i, part) * 2).values;
      }
    }
  };
  check_loops("bb", scans, whole_numbers({rows, columns}), Array::zeros({rows, columns}));
}

TEST_CASE("inner loops with padded accumulators take a batch of rows", "[batch]") {
  const std::int64_t rows = GENERATE(3, 150), columns = GENERATE(32, 41, 200);
  CAPTURE(rows, columns);
  check_loops("bsb", centre_in_blocks, whole_numbers({rows, columns}), Array::zeros({rows, columns}));
}

TEST_CASE("steps that are one program only when a tile is whole are right for the other tiles too", "[batch]") {
  const std::int64_t length = GENERATE(5, 8, 9, 64, 67), lead = GENERATE(0, 2);
  CAPTURE(length, lead);
  const auto padded_sums = [&](Tensor x) {
    Tensor sums = full({8}, 0);
    for (const Slice part : tiles(x.shape(0), 8 - lead)) {
      const Tensor tile = pad(x(part), {lead, 8 - lead - (part.stop - part.start)}, {.value = 3});
      sums = tile - sums;
    }
    return sums;
  };
  Everywhere{padded_sums}(whole_numbers({length}));
  const auto partial_updates = [&](Tensor x) {
    Tensor sums = empty({8}, f32);
    sums(all) = 1;
    for (const Slice part : tiles(x.shape(0), 8 - lead)) {
      sums(Slice{0, part.stop - part.start}) += x(part);
      sums(all) = 5 - sums;
    }
    return clone(sums);
  };
  Everywhere{partial_updates}(whole_numbers({length}));
}

TEST_CASE("short rows that go side by side each keep their own values", "[batch]") {
  const std::int64_t rows = GENERATE(2, 3, 4, 7, 130), columns = GENERATE(8, 16, 32);
  const DType dtype = GENERATE(f32, bf16);
  CAPTURE(rows, columns, dtype);
  const auto long_body = [](Tensor x, Tensor scales, Tensor y) {
    Tensor value = cast(x, f32);
    for (int i = 0; i < 8; ++i) value = maximum(abs(value - i), x(0)) - cast(scales, f32);
    y(all) = y + value;
    return sum(value, {.dim = 1});
  };
  Everywhere{long_body}.only_static()(whole_numbers({rows, columns}, 1, dtype), whole_numbers({rows, 1}, 2, dtype),
                                      whole_numbers({rows, columns}, 3, dtype));
  const auto long_recurrence = [](Tensor x, Tensor y) {
    Tensor state = clone(x(0));
    for (const Int t : loop(x.shape(0))) {
      for (int i = 0; i < 8; ++i) state = minimum(abs(state - i), x(t) + 9);
      y(t) = state;
    }
  };
  Everywhere{long_recurrence}.only_static()(whole_numbers({rows, columns}, 1, dtype), Array::zeros({rows, columns}));
}

TEST_CASE("a recurrence is right for every width of its state", "[batch]") {
  const std::int64_t width = GENERATE(1, 3, 8, 13, 16, 24, 31, 32, 33, 64, 70);
  const DType dtype = GENERATE(f32, i64, bf16);
  CAPTURE(width, dtype);
  const Array x = whole_numbers({19, width}, 1, dtype), y = Array::zeros({19, width}, dtype);
  const auto two_states = [](Tensor x, Tensor y) {
    Tensor older = clone(x(0)), newer = clone(x(1));
    for (const Int t : loop(x.shape(0))) {
      const Tensor next = x(t) - older;
      older = newer;
      newer = next;
      y(t) = older + next;
    }
    return older - newer;
  };
  check_loops("s", two_states, x, y);
}

TEST_CASE("states stay right around a call, and when they outnumber the registers", "[batch]") {
  const auto many_states = [](Tensor x, Tensor y) {
    std::vector<Tensor> states(10, clone(x(0)));
    for (const Int t : loop(x.shape(0))) {
      Tensor input = x(t) + t;
      for (Tensor& state : states) input = state = fmod(state + input, 7);
      y(t) = input;
    }
  };
  const std::int64_t width = GENERATE(5, 16, 64);
  check_loops("s", many_states, whole_numbers({12, width}), Array::zeros({12, width}));
}

TEST_CASE("scans are right within a parallel loop", "[batch]") {
  const std::int64_t steps = GENERATE(2, 21), channels = GENERATE(7, 100), states = GENERATE(4, 16);
  CAPTURE(steps, channels, states);
  check_loops("bs", scan_channels, whole_numbers({steps, channels}), whole_numbers({steps, states}, 2),
              Array::zeros({steps, channels}));
  const auto each_sequence = [](Tensor x, Tensor y) {
    for (const Int i : loop(x.shape(0))) {
      Tensor state = clone(x(i, 0));
      for (const Int t : loop(x.shape(1))) y(i, t) = state = x(i, t) - state;
    }
  };
  check_loops("bs", each_sequence, whole_numbers({channels, steps, states}), Array::zeros({channels, steps, states}));
}

TEST_CASE("an iteration sees what earlier ones stored, wherever they did", "[batch]") {
  const std::int64_t read_at = GENERATE(0, 1, 3, 9), write_at = GENERATE(0, 3);
  const std::int64_t read_step = GENERATE(0, 2, 9), write_step = GENERATE(0, 2, 9);
  CAPTURE(read_at, write_at, read_step, write_step);
  const auto shift = [&](Tensor memory) {
    const auto at = [&](const Int& start) { return view(memory, {2, 9}, {0, start}); };
    for (const Int t : loop(20)) at(write_at + t * write_step) = at(read_at + t * read_step) + t;
  };
  Everywhere{shift}(whole_numbers({2, 200}));
  const auto shift_one_row = [&](Tensor memory) {
    const auto at = [&](const Int& start) { return view(memory, {9}, {start}); };
    for (const Int t : loop(20)) at(write_at + t * write_step) = at(read_at + t * read_step) + memory(4);
  };
  Everywhere{shift_one_row}.only_static()(whole_numbers({200}));
}

TEST_CASE("an error in a batch names its line and its iteration", "[batch]") {
  const Array x = whole_numbers({50, 4}), y = Array::zeros({31, 4});
  Everywhere([](Tensor x, Tensor y) {
    for (const Int i : loop(x.shape(0))) bad(y(i)) = x(i);
  }).refuses("index 31 is out of range for extent 31", x, y);
  Everywhere([](Tensor x, Tensor y) {
    Tensor total = clone(x(0));
    for (const Int i : loop(x.shape(0))) total += bad(y(i));
    return total;
  }).refuses("index 31 is out of range for extent 31", x, y);
  Everywhere([](Tensor x) {
    Tensor total = clone(x(0));
    for (const Int i : loop(x.shape(0))) {
      total += sum(x(i));
      total = bad(floor_divide(total, x(i) * 0 + (i - 20)));
    }
    return total;
  }).refuses("division by zero", x.to(i32));
  Everywhere([](Tensor y, Int big) {
    for (const Int i : loop(y.shape(0))) y(i) = y(i) + bad(big + i);
  }).refuses("Int overflow", y.to(i64), INT64_MAX - 9);
}

TEST_CASE("batches give the same bits on any number of cores, and in checked mode", "[batch]") {
  const Array x = Array::random({700, 100}), b = Array::random({700, 16}, f32, {.seed = 2});
  const auto outcome = [&](const char* option, const auto& value) {
    const ScopedOption chosen(option, value);
    const Array centred = Array::zeros({700, 100}), scanned = Array::zeros({700, 100});
    jit("k", centre_in_blocks)(x, centred);
    jit("k", scan_channels)(x, b, scanned);
    return std::tuple(values(centred), values(scanned));
  };
  const auto on_one = outcome("cores", 1);
  CHECK((outcome("cores", 5) == on_one));
  CHECK((outcome("run_mode", "checked") == on_one));
}

TEST_CASE("explain says how a loop's iterations run", "[batch]") {
  const Array x = Array::zeros({64, 96});
  CHECK_THAT(jit("k", scan_channels).explain(x, Array::zeros({64, 16}), Array::zeros({64, 96})),
             mentions("each step runs a batch of 2 iterations") && mentions("one step runs its iterations in order"));
}
