#include <atomic>
#include <tilery/tilery.hpp>

#include "tests/runtime/device/kernels.hpp"
#include "tests/runtime/device/support.hpp"
#include "tests/support/catch.hpp"

using namespace tilery;

namespace {

/// Holds a stream back until it is opened, so that a test sees what is queued behind it.
class Gate {
 public:
  explicit Gate(Stream& stream) {
    detail::enqueue(stream, [open = open_] { test::eventually([&] { return open->load(); }); });
  }
  ~Gate() { open(); }
  void open() { *open_ = true; }

 private:
  std::shared_ptr<std::atomic<bool>> open_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace

TEST_CASE("launches on a stream run in order, and the host does not wait for them", "[stream]") {
  const Kernel shift_in = jit("shift_in", [](Tensor x, Int digit) { x(all) = x * 10 + digit; });
  const Array x = Array::zeros({test::many});
  Stream stream;
  Gate gate(stream);
  for (int digit = 1; digit <= 6; ++digit) shift_in.launch(stream, x, digit);
  CHECK_FALSE(stream.query());
  CHECK(test::all_are(x, 0));

  gate.open();
  stream.synchronize();
  CHECK(stream.query());
  CHECK(test::all_are(x, 123456));
}

TEST_CASE("what a queued launch returns can be passed to the next", "[stream]") {
  const Kernel add_one = test::add_one();
  Stream stream;
  Array x = Array::zeros({test::many});
  Gate gate(stream);
  for (int launch = 0; launch < 5; ++launch) x = add_one.launch(stream, x)[0];
  gate.open();
  stream.synchronize();
  CHECK(test::all_are(x, 5));
}

TEST_CASE("a queued launch may take as a constant what an earlier one stores", "[stream]") {
  const Kernel fill = jit("fill", [](Tensor w, Int value) { w(all) = w * 0 + value; });
  const Kernel product =
      jit("product", [](Tensor x, Tensor w) { return matmul(x, w); }, {input("x", {8, 32}), constant("w", {32, 32})});
  const Array ones = Array::random({8, 32}, f32, {.low = 1, .high = 1});
  const Array w = Array::zeros({32, 32});
  Stream stream;
  Gate gate(stream);
  fill.launch(stream, w, 1);
  const Array first = product.launch(stream, ones, w)[0];
  fill.launch(stream, w, 2);
  const Array second = product.launch(stream, ones, w)[0];
  gate.open();
  stream.synchronize();
  CHECK(test::all_are(first, 32));
  CHECK(test::all_are(second, 64));
}

TEST_CASE("streams overlap, and an event orders one behind another", "[stream][event]") {
  const Kernel add_one = test::add_one();
  Stream producer, consumer, bystander;
  Gate gate(producer);
  const Array made = add_one.launch(producer, Array::zeros({test::many}))[0];
  Event ready;
  ready.record(producer);
  consumer.wait(ready);
  const Array used = add_one.launch(consumer, made)[0];

  const Array apart = add_one.launch(bystander, Array::zeros({test::many}))[0];
  bystander.synchronize();
  CHECK(test::all_are(apart, 1));
  CHECK_FALSE(ready.query());
  CHECK_FALSE(consumer.query());

  gate.open();
  consumer.synchronize();
  CHECK(ready.query());
  CHECK(test::all_are(used, 2));
}

TEST_CASE("events time what lies between them", "[event]") {
  Stream stream;
  Event start, end;
  CHECK_THROWS_WITH(start.elapsed_ms(end), mentions("never recorded"));
  start.record(stream);
  detail::enqueue(stream, [] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
  end.record(stream);
  CHECK(start.elapsed_ms(end) >= 5);
  CHECK(end.elapsed_ms(start) == -start.elapsed_ms(end));
}

TEST_CASE("devices with different core counts share the machine", "[stream]") {
  const Kernel add_one = test::add_one();
  std::vector<Stream> streams;
  std::vector<Array> counts;
  for (int id = 0; id < 3; ++id) {
    streams.emplace_back(Device(id, {.cores = id + 1}));
    counts.push_back(Array::zeros({test::many}));
  }
  for (int launch = 0; launch < 20; ++launch) {
    for (int id = 0; id < 3; ++id) counts[id] = add_one.launch(streams[id], counts[id])[0];
  }
  for (int id = 0; id < 3; ++id) {
    streams[id].synchronize();
    CHECK(streams[id].device().cores() == id + 1);
    CHECK(test::all_are(counts[id], 20));
  }
}

TEST_CASE("a queued launch keeps its arrays, its options and its code", "[stream]") {
  // In f16, 2048 + 1 rounds back to 2048, so the result shows whether each op was rounded.
  const Array result = Array::zeros({test::many});
  Stream stream;
  Gate gate(stream);
  {
    const ScopedOption rounding("keep_promoted", false);
    const Kernel kernel = jit("round_trip", [](Tensor x, Tensor y) { y(all) = (x + 1) - x + 3; });
    kernel.launch(stream, Array::random({test::many}, f16, {.low = 2048, .high = 2048}), result);
  }
  // These would take over the memory and the code pages, had the launch let go of them.
  const Array other = Array::zeros({test::many}, f16);
  test::add_one()(other);

  gate.open();
  stream.synchronize();
  CHECK(test::all_are(result, 3));
}

TEST_CASE("an error cancels its launch, comes out of synchronize once, and leaves the device usable", "[stream]") {
  const Kernel pick_rows = jit("pick_rows", [](Tensor table, Tensor rows, Tensor out) {
    for (const Int i : loop(rows.shape(0))) out(i) = table(rows(i).item()) + 1;
  });
  const Array table = Array::zeros({4, 512});
  const Array good_rows = Array::zeros({256}, i64), bad_rows = Array::zeros({256}, i64);
  bad_rows.data<std::int64_t>()[GENERATE(0, 200)] = 77;
  const Array lost = Array::zeros({256, 512}), out = Array::zeros({256, 512});

  Stream stream(Device(0, {.cores = 2}));
  pick_rows.launch(stream, table, bad_rows, lost);
  pick_rows.launch(stream, table, good_rows, out);
  CHECK_THROWS_WITH(stream.synchronize(), mentions("77") && mentions("stream_test.cpp:"));
  CHECK(test::all_are(out, 1));
  CHECK_NOTHROW(stream.synchronize());
  CHECK_NOTHROW(pick_rows(table, good_rows, lost));
  CHECK(test::all_are(lost, 1));
}

TEST_CASE("a host that runs ahead is held back before the queued results fill the memory", "[stream]") {
  const Kernel large = jit("large", [](Tensor x) { return repeat(x, {1 << 24}); });
  Stream stream;
  Gate gate(stream);
  std::atomic<int> queued = 0;
  std::thread host([&] {
    for (; queued < 5; ++queued) large.launch(stream, Array::zeros({1}));
  });
  test::eventually([&] { return queued >= 4; });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  CHECK(queued == 4);
  gate.open();
  host.join();
}

TEST_CASE("a stream that dies finishes its work first", "[stream]") {
  Array result;
  {
    Stream stream;
    result = test::add_one().launch(stream, Array::zeros({test::many}))[0];
  }
  CHECK(test::all_are(result, 1));
}
