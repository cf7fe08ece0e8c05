#include "runtime/io/json.hpp"

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/catch.hpp"

using namespace tilery::detail;

TEST_CASE("JSON is read up to each limit, and no further", "[io][json]") {
  const std::string text =
      "\uFEFF"
      R"( {"a": [1, [ ], {}], "[,\"[,": "\\", "c": [[null]]} )";
  CHECK(parse_json(text, {.depth = 3, .values = 9, .entries = 3}).size() == 3);
  CHECK_THROWS_WITH(parse_json(text, {.depth = 2}), mentions("limit of 2 levels"));
  CHECK_THROWS_WITH(parse_json(text, {.values = 8}), mentions("more than 8 values"));
  CHECK_THROWS_WITH(parse_json(text, {.entries = 2}), mentions("more than 2 entries"));
  CHECK_THROWS_WITH(parse_json(text, {.bytes = 9}), mentions("the limit is 9"));
}

TEST_CASE("JSON beyond a limit is refused before any of it is built", "[io][json]") {
  // Building it would meet the repeated key first.
  std::string text = R"({"a": 0, "a": [)";
  for (std::size_t i = 0; i < JsonLimits().entries; ++i) text += "[],";
  CHECK_THROWS_WITH(parse_json(text + "[]]}"), mentions("entries, which is the limit"));
}

TEST_CASE("brackets and quotes that do not pair up are a syntax error", "[io][json]") {
  CHECK_THROWS_WITH(parse_json(GENERATE("", "]", ",1", "[1]],2", "[\"\\", "{\"a\": [}")), mentions("invalid JSON"));
}
