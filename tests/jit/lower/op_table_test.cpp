#include "jit/lower/op_table.hpp"

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <regex>
#include <set>
#include <string>

#include "dsl/elementwise.hpp"
#include "runtime/verify/reference_table.hpp"
#include "tests/support/catch.hpp"

using namespace tilery;
using namespace tilery::detail;

namespace {

/// The names of the signatures in dsl/. They are read from its text, as the tables cannot tell what they lack.
std::set<std::string> declared_ops() {
  const std::regex declaration(R"(^(?:inline constexpr OpSignature (\w+)_op\b|TILERY_\w+_OP\((\w+),))");
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(TILERY_SOURCE_DIR "/dsl")) {
    if (entry.path().extension() != ".hpp") continue;
    std::ifstream file(entry.path());
    std::smatch match;
    for (std::string line; std::getline(file, line);) {
      if (std::regex_search(line, match, declaration, std::regex_constants::match_continuous))
        names.insert(match.str(1) + match.str(2));
    }
  }
  return names;
}

}  // namespace

TEST_CASE("every op has its row in jit and in verify", "[jit][ops]") {
  const std::set<std::string> names = declared_ops();
  REQUIRE(names.size() > all_ops().size());
  for (const std::string& name : names) {
    CAPTURE(name);
    const OpRow row = row_of({.name = name});
    if (row.op.kind == OpKind::structure || row.op.kind == OpKind::library) continue;
    const bool is_always_spelled = row.recipe.spell != nullptr && row.recipe.is_simple == nullptr;
    CHECK((row.lower != nullptr || is_always_spelled));
    CHECK(reference_of(row.op).op.name == name);
  }
}

TEST_CASE("an op without a row is an error that names it", "[jit][ops]") {
  CHECK_THROWS_WITH(row_of({.name = "mish"}), "internal error: mish has no row in jit");
  CHECK_THROWS_WITH(reference_of({.name = "mish"}), "internal error: mish has no row in runtime/verify");
}

TEST_CASE("an op is known by the value of its signature", "[jit][ops]") {
  const OpSignature copy = gelu_op;
  CHECK(Node{.op = &copy}.is(gelu_op));
  CHECK_FALSE(Node{.op = &copy}.is(tanh_op));

  std::set<std::uint64_t> ids;
  for (const std::string& name : declared_ops()) CHECK(ids.insert(hash_of_name(name)).second);
}

TEST_CASE("the table of dtypes is in the order of their values", "[dsl][dtype]") {
  for (const DTypeTraits& row : dtype_table) CHECK(traits_of(row.dtype).name == row.name);
}
