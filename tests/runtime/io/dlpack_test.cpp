#include "runtime/io/dlpack.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "runtime/io/dlpack_structs.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"

using namespace tilery;
using Int64s = std::vector<std::int64_t>;
using Floats = std::vector<float>;

// Other libraries read the struct at these offsets, whichever header declared it here.
static_assert(offsetof(DLManagedTensorVersioned, manager_ctx) == 8 &&
              offsetof(DLManagedTensorVersioned, deleter) == 16);
static_assert(offsetof(DLManagedTensorVersioned, flags) == 24 && offsetof(DLManagedTensorVersioned, dl_tensor) == 32);

TEST_CASE("a DLPack tensor is shared, and deleted once unless it is refused", "[io][dlpack]") {
  Floats memory = {0, 1, 2, 3, 4};
  Int64s shape = {2, 2};
  int deletions = 0;
  DLManagedTensor tensor{{memory.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, sizeof(float)},
                         &deletions,
                         [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  SECTION("through an array and out again") {
    DLManagedTensor* exported = to_dlpack(from_dlpack(&tensor));
    CHECK(exported->dl_tensor.data == &memory[1]);
    CHECK(exported->dl_tensor.strides[0] == 2);
    CHECK(deletions == 0);
    exported->deleter(exported);
    CHECK(deletions == 1);
  }
  SECTION("without a deleter") {
    tensor.deleter = nullptr;
    CHECK(elements_of(from_dlpack(&tensor)) == Floats{1, 2, 3, 4});
  }
  SECTION("refused") {
    tensor.dl_tensor.byte_offset = 1;
    CHECK_THROWS_WITH(from_dlpack(&tensor), mentions("not aligned"));
    tensor.dl_tensor.dtype.bits = 64;
    CHECK_THROWS_WITH(from_dlpack(&tensor), mentions("64 bits"));
    tensor.dl_tensor.device.device_type = kDLCUDA;
    CHECK_THROWS_WITH(from_dlpack(&tensor), mentions("to the CPU"));
    CHECK_THROWS_WITH(from_dlpack(nullptr), mentions("null"));
    CHECK(deletions == 0);
  }
  SECTION("a read-only array goes out as a copy") {
    const Array copy = from_dlpack(to_dlpack(Array::view(std::as_const(memory).data(), {5})));
    CHECK(copy.data<float>() != memory.data());
    CHECK(elements_of(copy) == memory);
  }
}

TEST_CASE("a versioned tensor is shared with its read-only flag, and a later major version is refused",
          "[io][dlpack]") {
  Floats memory = {0, 1, 2};
  std::int64_t extent = 3;
  int deletions = 0;
  const std::uint64_t read_only = GENERATE(0, 1);
  DLManagedTensorVersioned tensor{{2, 0},
                                  &deletions,
                                  [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
                                  read_only | DLPACK_FLAG_BITMASK_IS_COPIED,
                                  {memory.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &extent, nullptr, 0}};
  CHECK_THROWS_WITH(from_dlpack_versioned(&tensor), mentions("version 2.0"));
  CHECK_THROWS_WITH(from_dlpack_versioned(nullptr), mentions("null"));

  tensor.version = {1, 99};
  DLManagedTensorVersioned* exported = [&] {
    const Array array = from_dlpack_versioned(&tensor);
    CHECK(array.is_read_only() == (read_only == 1));
    return to_dlpack_versioned(array);
  }();
  CHECK(exported->version.major == 1);
  CHECK(exported->flags == read_only);
  CHECK(exported->dl_tensor.data == memory.data());
  CHECK(deletions == 0);
  exported->deleter(exported);
  CHECK(deletions == 1);
}

TEST_CASE("no negative stride is exported", "[io][dlpack]") {
  Floats memory = {0, 1, 2, 3};
  const Array reversed = Array::view(&memory[1], {2, 2}, {2, -1});
  const Array one_row = Array::view(memory.data(), {1, 4}, {-4, 1});
  for (const Array& array : {reversed, one_row, Array::view(memory.data(), {0, 3}, {-3, -1})}) {
    for (const Array& back : {from_dlpack(to_dlpack(array)), from_dlpack_versioned(to_dlpack_versioned(array))}) {
      CHECK(std::min(back.strides()[0], back.strides()[1]) >= 0);
      CHECK(elements_of(back) == elements_of(array));
    }
  }
  CHECK(from_dlpack(to_dlpack(one_row)).data<float>() == memory.data());
  DLManagedTensorVersioned* copy = to_dlpack_versioned(reversed);
  CHECK(copy->flags == DLPACK_FLAG_BITMASK_IS_COPIED);
  copy->deleter(copy);
}
