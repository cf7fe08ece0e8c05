// What every rank of a job runs. These cases are hidden, and jobs.cpp starts them.
#include <tilery/mpi.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"

namespace {

namespace tl = tilery;
using tl::Array, tl::Int, tl::Tensor;

tl::Communicator world() { return tl::Communicator::world(); }

/// Every rank can make what any other gives.
Array operand_of(int rank, const Extents& shape, tl::DType dtype = tl::f32) {
  return Array::random(shape, dtype, {.seed = rank, .low = dtype == tl::u8 ? 0 : -40, .high = 40});
}

Array sum_of_all(const Extents& shape, tl::DType dtype) {
  const Array total = operand_of(0, shape, dtype).to(tl::f32);
  for (int rank = 1; rank < world().size(); ++rank) {
    const Floats terms = values(operand_of(rank, shape, dtype));
    for (std::size_t i = 0; i < terms.size(); ++i) total.data<float>()[i] += terms[i];
  }
  return total.to(dtype);
}

}  // namespace

TEST_CASE("all_reduce gives every rank the bits of a sum in f32, in the order of the ranks", "[.ranks]") {
  const tl::DType dtype = GENERATE(tl::f32, tl::f16, tl::bf16, tl::i64, tl::i32, tl::i8, tl::u8);
  const tl::Kernel kernel =
      tl::jit("sum", [](Tensor x) { return tl::all_reduce(x, world()); }, {tl::input("x", {"length"})});
  for (const std::int64_t length : {0, 1, 513, 70'001}) {  // The last takes two rounds.
    CAPTURE(name_of(dtype), length);
    const Array sums = kernel(operand_of(world().rank(), {length}, dtype))[0];
    CHECK(sums.dtype() == dtype);
    CHECK((values(sums) == values(sum_of_all({length}, dtype))));
  }
}

TEST_CASE("all_gather joins and reduce_scatter cuts along any dim, on every back end", "[.ranks]") {
  const tl::ScopedOption mode("run_mode", GENERATE("native", "checked"));
  const int dim = GENERATE(0, 1, -1), rank = world().rank(), ranks = world().size();
  const Extents shape = {6, 12, 6};
  const std::int64_t extent = shape[(dim + 3) % 3], part = extent / ranks;
  const auto both = [&](Tensor x) {
    return std::vector{tl::all_gather(x, world(), {.dim = dim}), tl::reduce_scatter(x, world(), {.dim = dim})};
  };
  const std::vector<Array> results = Everywhere(both)(operand_of(rank, shape, tl::f16));
  REQUIRE(results[0].size() == 6 * 12 * 6 * ranks);
  for (int other = 0; other < ranks; ++other)
    CHECK(values(results[0].narrow(dim, other * extent, extent)) == values(operand_of(other, shape, tl::f16)));
  CHECK(values(results[1]) == values(sum_of_all(shape, tl::f16).narrow(dim, rank * part, part)));
}

TEST_CASE("all_to_all sends as many rows as the data says, and can send them back", "[.ranks]") {
  const tl::ScopedOption mode("run_mode", GENERATE("native", "checked"));
  const tl::ScopedOption backend("backend", GENERATE("auto", "interpreter"));
  const int rank = world().rank(), ranks = world().size();
  const auto there_and_back = [&](Tensor x, Tensor counts, Tensor inbox) {
    const tl::Received there = tl::all_to_all(x, counts, world());
    inbox(tl::Slice{0, there.rows.valid_shape(0)}) = there.rows;
    x(tl::all) = tl::all_to_all(-there.rows, there.counts, world()).rows;
    return there.counts;
  };
  const tl::Kernel kernel = tl::jit("exchange", there_and_back,
                                    {tl::inout("x", {"rows", 2}), tl::input("counts"), tl::inout("inbox", {"got", 2})});
  for (const int round : {0, 1, 2}) {
    const auto count = [&](int from, int to) { return static_cast<float>((from + 2 * to + round) % 4 * round); };
    Floats sent, received, counts, counts_received;
    for (int other = 0; other < ranks; ++other) {
      counts.push_back(count(rank, other));
      counts_received.push_back(count(other, rank));
      for (int i = 0; i < 2 * count(rank, other); ++i) sent.push_back(100 * rank + 10 * other + i);
      for (int i = 0; i < 2 * count(other, rank); ++i) received.push_back(100 * other + 10 * rank + i);
    }
    Floats rows = sent;
    const Array inbox = Array::zeros({std::ssize(received) / 2, 2});
    const Array x = Array::view(rows.data(), {std::ssize(rows) / 2, 2});
    CHECK(values(kernel(x, numbers(counts, tl::i32), inbox)[0]) == counts_received);
    CHECK(values(inbox) == received);
    for (float& value : sent) value = -value;
    CHECK(rows == sent);
  }
  CHECK(kernel.compile_count() == 1);
}

TEST_CASE("a communicator may hold some ranks, and a stream may run a kernel that has outlived it", "[.ranks]") {
  const int rank = world().rank();
  const Array own = numbers({static_cast<float>(rank)});
  MPI_Comm same_parity = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &same_parity);
  const tl::Kernel kernel =
      tl::jit("some", [some = tl::Communicator(same_parity)](Tensor x) { return tl::all_gather(x, some); });
  MPI_Comm_free(&same_parity);
  tl::Stream stream;
  const Array gathered = kernel.launch(stream, own)[0];
  stream.synchronize();
  Floats expected;
  for (int other = rank % 2; other < world().size(); other += 2) expected.push_back(static_cast<float>(other));
  CHECK(values(gathered) == expected);
}

TEST_CASE("a misuse that tracing can see is an error that the caller can catch", "[.ranks]") {
  const auto check = [](const std::string& text, const auto& function, const Array& x = counting({4, 2})) {
    CHECK_THROWS_WITH(tl::jit("k", function)(x), mentions(text) && mentions("collectives.cpp:"));
  };
  const auto sending = [](const tl::Counts& counts) { return [=](Tensor x) { tl::all_to_all(x, counts, world()); }; };
  check("is parallel", [](Tensor x) {
    for (Int i : tl::loop(4, {.parallel = true})) tl::all_reduce(x(i), world());
  });
  check("all_reduce: needs a float or integer dtype", [](Tensor x) { tl::all_reduce(x > 0, world()); });
  check("all_gather: dim 2 is out of range", [](Tensor x) { tl::all_gather(x, world(), {.dim = 2}); });
  check("all_to_all: there are 4 counts for", sending({1, 1, 1, 1}));
  check("all_to_all: x has rank 0", sending({1}), counting({}));
  check("all_to_all: counts is f32", [](Tensor x) { tl::all_to_all(x, x(0), world()); });
  if (world().size() > 1)
    check(
        "5 cannot be cut into equal parts", [](Tensor x) { tl::reduce_scatter(x, world()); }, counting({5}));
  CHECK_THROWS_WITH(tl::Communicator(MPI_COMM_NULL), mentions("MPI_COMM_NULL"));
}

TEST_CASE("a launch on a communicator of one rank fails as any other does", "[.ranks]") {
  (void)world();
  const tl::Communicator self(MPI_COMM_SELF);
  const tl::Kernel kernel = tl::jit("k", [&](Tensor x, Tensor counts) { tl::all_to_all(x, counts, self); });
  CHECK_THROWS_WITH(kernel(counting({4}), numbers({3}, tl::i64)), mentions("counts add up to 3, but x has 4 rows"));
  CHECK_THROWS_WITH(kernel(counting({4}), numbers({-1}, tl::i64)), mentions("counts range from -1"));
  const tl::Kernel gather = tl::jit("k", [&](Tensor x) { tl::all_gather(x, self); });
  CHECK_THROWS_WITH(gather(Array::empty({std::int64_t{1} << 31}, tl::u8)), mentions("2 GiB or more"));
}

// In each of the rest the last rank goes wrong, and would carry on if it could.

TEST_CASE("one rank has a bad index", "[.failure]") {
  const tl::Kernel kernel =
      tl::jit("k", [](Tensor x, Tensor index) { return tl::all_reduce(tl::index_select(x, 0, index), world()); });
  CHECK_NOTHROW(kernel(counting({4}), numbers({world().rank() == world().size() - 1 ? 9.0F : 0.0F}, tl::i64)));
}

TEST_CASE("one rank has another shape", "[.failure]") {
  const tl::Kernel kernel = tl::jit("k", [](Tensor x) { return tl::all_reduce(x, world()); });
  CHECK_NOTHROW(kernel(counting(world().rank() == world().size() - 1 ? Extents{3, 2} : Extents{2, 3})));
}

TEST_CASE("one rank leaves early", "[.failure]") {
  const tl::Kernel kernel = tl::jit("k", [](Tensor x) { return tl::all_reduce(x, world()); });
  CHECK_NOTHROW(kernel(counting({4})));
  if (world().rank() != world().size() - 1) CHECK_NOTHROW(kernel(counting({4})));
}

TEST_CASE("one rank fails outside a kernel", "[.failure]") {
  if (world().rank() == world().size() - 1) FAIL("the last rank gives up");
  MPI_Barrier(MPI_COMM_WORLD);
}
