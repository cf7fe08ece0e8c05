// A user's test, with Tilery's matchers for Catch2.

#include <tilery/catch2.hpp>

namespace tl = tilery;

static_assert(TILERY_VERSION_AT_LEAST(0, 1, 0) && !TILERY_VERSION_AT_LEAST(TILERY_VERSION_MAJOR + 1, 0, 0));

TEST_CASE("the matchers tell a right result from a wrong one") {
  const tl::Kernel negate = tl::jit("negate", [](tl::Tensor x) { return -x; });
  const tl::Array x = tl::Array::random({3, 5}), minus_x = negate(x)[0];
  CHECK_THAT(negate, tl::verifies_on(x));
  CHECK_THAT(negate(minus_x)[0], tl::matches(x));
  CHECK_THAT(minus_x, !tl::matches(x));
}
