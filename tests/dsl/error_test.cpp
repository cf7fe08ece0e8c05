#include <limits>
#include <string>
#include <tilery/tilery.hpp>

#include "tests/support/catch.hpp"

using namespace tilery;

static_assert(std::is_nothrow_copy_constructible_v<Error>);

namespace {

Error error_from(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return Error("nothing was thrown");
}

}  // namespace

TEST_CASE("an error keeps its location apart from its cause, and owns both", "[dsl][error]") {
  std::string file = "model.cpp";
  const Error located(Location{file.c_str(), 7}, "k is {}", 3);
  file.assign(file.size(), '?');
  CHECK(located.what() == std::string("model.cpp:7: k is 3"));
  CHECK(located.where().file == std::string("model.cpp"));
  CHECK(located.where().line == 7);
  CHECK(located.cause() == "k is 3");
  CHECK(located.kind() == Error::Kind::general);

  const Error plain("a.cpp:1: Int overflow");
  CHECK(plain.where().file == nullptr);
  CHECK(plain.cause() == plain.what());
  CHECK(plain.kind() == Error::Kind::general);
}

TEST_CASE("an overflow has its kind and line, among constants and at run time", "[dsl][error]") {
  constexpr std::int64_t greatest = std::numeric_limits<std::int64_t>::max();
  const auto doubled = [](Int n) { return full({}, n * 2); };
  const int line = __LINE__ - 1;
  for (const Error& error :
       {error_from([&] { doubled(greatest); }), error_from([&] { jit("doubled", doubled)(greatest); })}) {
    CHECK(error.kind() == Error::Kind::overflow);
    CHECK(error.where().line == line);
    CHECK(error.cause().starts_with("Int overflow"));
  }
}
