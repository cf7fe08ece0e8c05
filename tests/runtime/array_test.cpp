#include "runtime/array/array.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <set>
#include <thread>

#include "dsl/error.hpp"
#include "runtime/array/overlap.hpp"
#include "runtime/array/storage.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"

using namespace tilery;
using detail::PooledBlock;
using detail::Storage;
using Int64s = std::vector<std::int64_t>;

TEST_CASE("zeros are zero and aligned, also in memory that was used before", "[array]") {
  const std::int64_t size = GENERATE(0, 1, 1000, 100'000, 3'000'000);
  std::fill_n(Array::empty({size}, u8).data<std::uint8_t>(), size, 0xff);
  const Array zeros = Array::zeros({size}, u8);
  CHECK(std::string_view(reinterpret_cast<const char*>(zeros.raw_data()), size).compare(std::string(size, 0)) == 0);
  CHECK(reinterpret_cast<std::uintptr_t>(zeros.raw_data()) % 64 == 0);
}

TEST_CASE("copies share their elements, and `to` does not", "[array]") {
  const Array original = Array::zeros({2, 3}, f32);
  const std::vector<Array> derived = {original, original.contiguous(), original.to(f32)};
  original.data<float>()[5] = 7;
  CHECK(derived[0].data<float>()[5] == 7);
  CHECK(derived[1].data<float>()[5] == 7);
  CHECK(derived[2].data<float>()[5] == 0);
  CHECK(original.strides() == Int64s{3, 1});
  CHECK(Array::zeros({}, i32).size() == 1);
  CHECK(Array().shape() == Int64s{0});
}

TEST_CASE("a view follows any strides", "[array]") {
  std::vector<float> memory = {0, 1, 2, 3, 4, 5};
  CHECK(elements_of(Array::view(memory.data(), {3, 2}, {1, 3})) == std::vector<float>{0, 3, 1, 4, 2, 5});
  CHECK(elements_of(Array::view(&memory[5], {2, 2}, {0, -2})) == std::vector<float>{5, 3, 5, 3});
  CHECK(Array::view(memory.data(), {1, 6}, {1, 1}).is_contiguous());
  CHECK(Array::view(memory.data(), {6, 1}, {1, INT64_MIN}).is_contiguous());
  CHECK(Array::view(static_cast<float*>(nullptr), {0, 4}).size() == 0);
}

TEST_CASE("bad shapes, views and accesses are refused with their cause", "[array]") {
  std::vector<float> memory(4);
  const Array read_only = Array::view(std::as_const(memory).data(), {4});
  CHECK(read_only.data<const float>() == memory.data());
  CHECK_THROWS_WITH(read_only.data<float>(), mentions("read-only"));
  CHECK_THROWS_WITH(Array::zeros({2}, i32).data<float>(), mentions("i32[2]") && mentions("as f32"));
  CHECK_THROWS_WITH(Array::zeros({2}, f32).data<std::uint16_t>(), mentions("f16 or bf16"));
  CHECK_THROWS_WITH(Array::zeros({2, -1}), mentions("[2, -1]") && mentions("negative"));
  CHECK_THROWS_WITH(Array::zeros(Int64s(9, 1)), mentions("rank 9"));
  CHECK_THROWS_WITH(Array::zeros({1LL << 32, 1LL << 32}), mentions("too large"));
  CHECK_THROWS_WITH(Array::zeros({0, 1LL << 40, 1LL << 40}), mentions("too large"));
  CHECK_THROWS_WITH(Array::zeros({1LL << 55}), mentions("out of memory"));
  CHECK_THROWS_WITH(Array::view(memory.data(), {2, 2}, {1}), mentions("needs 2 strides"));
  CHECK_THROWS_WITH(Array::view(memory.data(), {3}, {INT64_MAX}), mentions("beyond any memory"));
  CHECK_THROWS_WITH(Array::view(static_cast<float*>(nullptr), {1}), mentions("null"));
  CHECK_THROWS_WITH(Array::view(read_only.raw_data() + 1, f32, {1}), mentions("not aligned"));
  CHECK_THROWS_WITH(Array::random({1}, f32, {.high = INFINITY}), mentions("not finite"));
}

TEST_CASE("an array may have more than 2^31 elements", "[array]") {
  constexpr std::int64_t row = std::int64_t{1} << 31;
  const Array huge = Array::zeros({row + 2}, u8);
  huge.data<std::uint8_t>()[row + 1] = 9;
  const Array corners = Array::view(huge.data<std::uint8_t>(), {2, 2}, {row, 1});
  CHECK(elements_of<std::uint8_t>(corners) == std::vector<std::uint8_t>{0, 0, 0, 9});
}

TEST_CASE("random follows SplitMix64", "[array]") {
  // From seed 0, the generator's outputs start e220a839..., 6e789e6a..., 06c45d18...
  const Array top_bits = Array::random({3}, i64, {.low = 0, .high = 0x1p32});
  CHECK(elements_of<std::int64_t>(top_bits) == Int64s{0xe220a839, 0x6e789e6a, 0x06c45d18});
  CHECK(elements_of<std::int8_t>(Array::random({3}, i8, {.low = -128, .high = 128})) ==
        std::vector<std::int8_t>{0xe2 - 128, 0x6e - 128, 0x06 - 128});
  const int seed = 5;
  const Array floats = Array::random({100}, f32, {.seed = seed});
  CHECK(elements_of<std::uint16_t>(Array::random({100}, bf16, {.seed = seed})) ==
        elements_of<std::uint16_t>(floats.to(bf16)));
  CHECK(elements_of(floats) != elements_of(Array::random({100}, f32)));
}

TEST_CASE("`to` saturates floats, wraps integers and rounds to nearest", "[array]") {
  const Array floats = array_of<float>({200, 3e19F, -3e19F, NAN, -1.9F, 0});
  CHECK(elements_of<std::int8_t>(floats.to(i8)) == std::vector<std::int8_t>{127, 127, -128, 0, -1, 0});
  CHECK(elements_of<std::uint8_t>(floats.to(u8)) == std::vector<std::uint8_t>{200, 255, 0, 0, 0, 0});
  CHECK(elements_of<std::int64_t>(floats.to(i64)) == Int64s{200, INT64_MAX, INT64_MIN, 0, -1, 0});
  CHECK(elements_of<std::uint8_t>(floats.to(boolean)) == std::vector<std::uint8_t>{1, 1, 1, 1, 1, 0});
  CHECK(elements_of<std::int8_t>(array_of<int>({200, 256}).to(i8)) == std::vector<std::int8_t>{-56, 0});
  CHECK(array_of<int>({256}).to(boolean).data<bool>()[0]);
  CHECK(array_of<float>({std::bit_cast<float>(0x3f80ffff)}).to(bf16).data<std::uint16_t>()[0] == 0x3f81);
  CHECK(std::isinf(array_of<int>({100'000}).to(f16).to(f32).data<float>()[0]));
  const std::uint8_t any_true = 7;
  CHECK(Array::view(&any_true, boolean, {}).to(f32).data<float>()[0] == 1);
}

TEST_CASE("an attachment lives until a write to its elements or the end of the storage", "[array][storage]") {
  float memory[4] = {};
  Array array = Array::view(memory, {2}, {2});
  const auto attach = [&](int value) {
    return std::static_pointer_cast<int>(Storage::of(array).attach([&] { return std::make_shared<int>(value); }));
  };
  CHECK(*attach(10) == 10);
  CHECK(*attach(11) == 10);

  Array::view(memory + 1, {2}, {2}).mark_changed();
  CHECK(*attach(12) == 10);
  Array::view(memory + 2, {1}).mark_changed();
  CHECK(*attach(13) == 13);
  array.mark_changed();
  const std::weak_ptr<int> attached = attach(14);
  CHECK(*attached.lock() == 14);
  array = Array();
  CHECK(attached.expired());
}

TEST_CASE("what was made during a write is not attached", "[array][storage]") {
  const Array array = Array::zeros({1});
  const auto stale = Storage::of(array).attach([&] {
    array.mark_changed();
    return std::make_shared<int>(3);
  });
  CHECK(*std::static_pointer_cast<int>(stale) == 3);
  CHECK(Storage::of(array).attachment() == nullptr);
}

TEST_CASE("the pool reuses blocks, and stays bounded as sizes change", "[array][pool]") {
  constexpr std::size_t mebibyte = 1 << 20;
  PooledBlock(3 * mebibyte).data()[0] = std::byte{1};
  if (const std::size_t idle = detail::idle_pool_bytes(); idle != 0) {  // Nothing is pooled under ASan.
    const PooledBlock reused(3 * mebibyte);
    CHECK(detail::idle_pool_bytes() <= idle - 3 * mebibyte);
  }
  for (std::size_t size = mebibyte; size < 200 * mebibyte; size += size / 8) {
    const PooledBlock block(size);
    CHECK(detail::idle_pool_bytes() <= 512 * mebibyte);
  }
}

TEST_CASE("blocks that share huge pages start as zeros, lie apart, and die one by one", "[array][pool]") {
  constexpr std::size_t bytes = 300'000;
  std::vector<PooledBlock> blocks;
  for (int i = 0; i < 200; ++i) {
    std::byte* const data = blocks.emplace_back(bytes, detail::BlockFill::zeros).data();
    CHECK((data[0] == std::byte{0} && data[bytes - 1] == std::byte{0}));
    data[0] = data[bytes - 1] = static_cast<std::byte>(i);
  }
  // More die than the pool keeps, so some are unmapped.
  for (int i = 0; i < 200; ++i) {
    if (i % 10 != 0) blocks[i] = PooledBlock();
  }
  for (int i = 0; i < 200; i += 10) {
    const std::byte* const data = blocks[i].data();
    CHECK((data[0] == static_cast<std::byte>(i) && data[bytes - 1] == data[0]));
  }
}

TEST_CASE("a child forked while other threads allocate can allocate", "[array][pool]") {
  std::atomic<bool> done = false;
  std::thread allocator([&] {
    while (!done) const PooledBlock block(300 << 20);
  });
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      _exit(PooledBlock(300 << 20).data() == nullptr ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
  done = true;
  allocator.join();
}

namespace {

/// The address of each byte of each element, with repeats.
std::vector<const std::byte*> byte_addresses(const Array& array) {
  std::vector<const std::byte*> addresses;
  for (std::int64_t flat = 0; flat < array.size(); ++flat) {
    std::int64_t offset = 0;
    for (std::int64_t rest = flat, dim = 0; dim < array.rank(); rest /= array.shape()[dim++]) {
      offset += rest % array.shape()[dim] * array.strides()[dim] * size_of(array.dtype());
    }
    for (int byte = 0; byte < size_of(array.dtype()); ++byte) addresses.push_back(array.raw_data() + offset + byte);
  }
  return addresses;
}

Array random_view_into(const Array& buffer, std::mt19937& generator) {
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(generator); };
  const DType dtype = std::array{u8, f16, f32}[between(0, 2)];
  Int64s shape(between(0, 3));
  Int64s strides(shape.size());
  std::generate(shape.begin(), shape.end(), [&] { return between(0, 20) == 0 ? 0 : between(1, 4); });
  std::generate(strides.begin(), strides.end(), [&] { return between(-12, 12); });
  const int offset = 1024 + between(-12, 12) * size_of(dtype);
  return Array::view(buffer.raw_data() + offset, dtype, shape, strides);
}

}  // namespace

TEST_CASE("overlap agrees with listing every byte", "[array][overlap]") {
  const Array buffer = Array::zeros({2048}, u8);
  std::mt19937 generator(1);
  for (int trial = 0; trial < 10'000; ++trial) {
    const Array a = random_view_into(buffer, generator);
    const Array b = random_view_into(buffer, generator);
    const auto a_bytes = byte_addresses(a);
    const auto b_bytes = byte_addresses(b);
    const std::set<const std::byte*> distinct(a_bytes.begin(), a_bytes.end());
    const bool shared = std::any_of(b_bytes.begin(), b_bytes.end(), [&](auto byte) { return distinct.contains(byte); });
    CAPTURE(trial);
    REQUIRE(detail::share_elements(a, b) == shared);
    REQUIRE(detail::overlaps_itself(a) == (distinct.size() != a_bytes.size()));
  }
}

TEST_CASE("interleaved views of any size are told apart", "[array][overlap]") {
  std::vector<float> start(128);
  constexpr std::int64_t rows = 1'000'000'000;
  const auto columns = [&](int first, int count, int row_step = 1) {
    return Array::view(&start[first], {rows / row_step, count}, {std::int64_t{128} * row_step, 1});
  };
  CHECK_FALSE(detail::share_elements(columns(0, 64), columns(64, 64)));
  CHECK_FALSE(detail::share_elements(columns(0, 64, 2), columns(64, 64, 3)));
  CHECK(detail::share_elements(columns(0, 65), columns(64, 64)));
  CHECK_FALSE(detail::share_elements(Array::view(start.data(), {rows}, {4}), Array::view(&start[1], {rows}, {6})));
  CHECK_FALSE(detail::overlaps_itself(Array::view(start.data(), {128, rows}, {1, 128})));
  CHECK(detail::overlaps_itself(columns(0, 129)));
}

TEST_CASE("narrow shares a part of an array, and keeps it alive", "[array]") {
  const float elements[] = {0, 1, 2, 3, 4, 5};
  const Array view = Array::view(elements, {2, 3}), columns = view.to(f32).narrow(-1, 1, 2);
  CHECK(elements_of(columns) == std::vector<float>{1, 2, 4, 5});
  CHECK(elements_of(columns.narrow(0, 1, 1)) == std::vector<float>{4, 5});
  CHECK(view.narrow(0, 1, 1).data<const float>() == elements + 3);
  CHECK(view.narrow(0, 1, 1).is_read_only());
  CHECK(view.narrow(1, 3, 0).shape() == Int64s{2, 0});
  CHECK_THROWS_WITH(view.narrow(2, 0, 1), mentions("dim 2 is out of range for f32[2, 3]"));
  CHECK_THROWS_WITH(view.narrow(1, 2, 2), mentions("2 entries from 2 on do not lie within dim 1"));
  CHECK_THROWS_WITH(view.narrow(1, -1, 1), mentions("do not lie within"));
  CHECK_THROWS_WITH(view.narrow(1, 1, INT64_MAX), mentions("do not lie within"));
}
