// The tables of docs/ops.md are made from the ops' signatures. When they are out of date, this writes the new page.

#include <string>

#include "dsl/error.hpp"
#include "jit/lower/op_table.hpp"
#include "runtime/io/file.hpp"
#include "tests/support/catch.hpp"

using namespace tilery::detail;

namespace {

constexpr std::string_view start_of_tables = "<!-- The rest is written by tests/docs/op_reference_test.cpp. -->\n";

std::string parameter_text(const OpParameter& parameter) {
  // In the order of `Takes`. A tensor needs no word.
  constexpr std::string_view kinds[] = {"",          ": tensors", ": scalar", ": operand", ": extent",
                                        ": extents", ": int",     ": ints",   ": counts",  ": number",
                                        ": bool",    ": word",    ": dtype"};
  const std::string_view fallback = parameter.fallback == "null" ? "none" : parameter.fallback;
  return message("`{}{}{}{}`", parameter.name, kinds[static_cast<int>(parameter.takes)], fallback.empty() ? "" : " = ",
                 fallback);
}

std::string dtypes_text(const OpSignature& op) {
  constexpr std::string_view classes[] = {"any", "number", "float", "int", "int, bool"};
  constexpr std::string_view results[] = {"", " → float", " → bool", " → bool"};
  return message("{}{}", classes[static_cast<int>(op.accepts)], results[static_cast<int>(op.gives)]);
}

std::string table_of(OpKind kind, std::string_view title) {
  const bool has_class =
      kind != OpKind::matmul && kind != OpKind::library && kind != OpKind::shape && kind != OpKind::quantized;
  std::string text = message("\n## {}\n\n| op | arguments |{} result |\n|---|---|{}---|\n", title,
                             has_class ? " dtypes |" : "", has_class ? "---|" : "");
  for (const OpSignature* op : all_ops()) {
    if (op->kind != kind) continue;
    std::string parameters;
    for (const OpParameter& parameter : op->parameters) {
      parameters += (parameters.empty() ? "" : ", ") + parameter_text(parameter);
    }
    text += message("| `{}` | {} |{} {} |\n", op->name, parameters, has_class ? " " + dtypes_text(*op) + " |" : "",
                    op->summary);
  }
  return text;
}

std::string all_tables() {
  return table_of(OpKind::elementwise, "Elementwise") + table_of(OpKind::reduction, "Reductions and rows") +
         table_of(OpKind::shape, "Shapes") + table_of(OpKind::indexing, "Indexing and creation") +
         table_of(OpKind::matmul, "Matrix product") + table_of(OpKind::quantized, "Block quantisation") +
         table_of(OpKind::library, "The library");
}

}  // namespace

TEST_CASE("the op reference is current", "[docs]") {
  const std::string path = TILERY_SOURCE_DIR "/docs/ops.md", new_path = TILERY_BIN_DIR "/../ops.md";
  const std::string page(FileBytes::read(path).text());
  const std::size_t start = page.find(start_of_tables);
  REQUIRE(start != std::string::npos);
  const std::string current = page.substr(0, start + start_of_tables.size()) + all_tables();
  if (page != current) {
    write_file_atomically(new_path, {current});
    FAIL(message("to bring it up to date, run: cp {} {}", new_path, path));
  }
  for (const OpSignature* op : all_ops()) {
    CHECK_THAT(page, mentions(message("| `{}` |", op->name)));
    CHECK_FALSE(op->summary.empty());
  }
}
