#include "runtime/kernel/case_kernel.hpp"

#include <cmath>

#include "runtime/io/file.hpp"
#include "runtime/io/safetensors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;
using namespace tilery::detail;

namespace {

using Outputs = std::map<std::string, Array>;

constexpr std::string_view input_x = R"({"name": "x", "dtype": "f32", "shape": ["n"]})";

std::string program_with(std::string_view ops, std::string_view inputs = input_x,
                         std::string_view outputs = R"({"name": "y"})") {
  return message(R"({"version": 1, "inputs": [{}], "ops": [{}], "outputs": [{}]})", inputs, ops, outputs);
}

/// Runs a program on the data x = [1, 2, 3, 4, 5].
Outputs run_program(const std::string& program) {
  const TempFolder folder;
  folder.write("program.json", program);
  save_safetensors(folder.path("data.safetensors"), {{"x", array_of<float>({1, 2, 3, 4, 5})}});
  const Case loaded = load_case(folder.path());
  const std::vector<Array> returned = kernel_of(loaded)(loaded.arguments);
  Outputs outputs;
  for (const CaseOutput& output : loaded.outputs) outputs.emplace(output.name, loaded.result(output, returned));
  return outputs;
}

std::int64_t value_of_expression(const std::string& text) {
  const std::string op =
      message(R"({"op": "full", "args": {"shape": [], "value": "{}", "dtype": "i64"}, "out": ["y"]})", text);
  return elements_of<std::int64_t>(run_program(program_with(op)).at("y"))[0];
}

std::string nested_loops(int depth) {
  std::string ops;
  for (int level = 0; level < depth; ++level) {
    ops = message(R"({"op": "loop", "args": {"count": 1, "carry": [0]}, "out": [null],
                      "body": {"carry": [null], "ops": [{}], "yield": [1]}})",
                  ops);
  }
  return program_with(ops, input_x, R"({"name": "x"})");
}

}  // namespace

TEST_CASE("arguments are tensors, lists, words, scalars and dynamic extents, and null is the default", "[case]") {
  const Outputs outputs =
      run_program(program_with(R"(
      {"op": "split", "args": {"x": "%x", "sizes": [2, "n - 2"], "dim": null}, "out": ["head", "tail"]},
      {"op": "cat", "args": {"tensors": ["%tail", "%head"]}, "out": ["turned"]},
      {"op": "reshape", "args": {"x": "%turned", "shape": [1, "n"]}, "out": ["row"]},
      {"op": "pad", "args": {"x": "%row", "pads": [0, 1], "value": "-inf"}, "out": ["y"]},
      {"op": "cast", "args": {"x": "%x", "dtype": "int8", "rounding": "floor"}, "out": ["bytes"]},
      {"op": "mul", "args": {"a": "%bytes", "b": 2}, "out": ["whole"]},
      {"op": "mul", "args": {"a": "%bytes", "b": 2.0}, "out": ["real"]},
      {"op": "topk", "args": {"x": "%x", "k": 1, "largest": false}, "out": [null, "least"]})",
                               input_x, R"({"name": "y"}, {"name": "whole"}, {"name": "real"}, {"name": "least"})"));
  CHECK(outputs.at("y").shape() == std::vector<std::int64_t>{1, 6});
  CHECK(elements_of(outputs.at("y")) == std::vector<float>{3, 4, 5, 1, 2, -INFINITY});
  CHECK(elements_of<std::int8_t>(outputs.at("whole")) == std::vector<std::int8_t>{2, 4, 6, 8, 10});
  CHECK(outputs.at("real").dtype() == f32);
  CHECK(elements_of<std::int64_t>(outputs.at("least")) == std::vector<std::int64_t>{0});
}

TEST_CASE("a program loads as people save it", "[case]") {
  const Outputs outputs = run_program(
      "\xEF\xBB\xBF{\r\n\t\"outputs\": [{\"name\": \"größe\", \"rtol\": null}],\r\n"
      R"("ops": [{"out": ["größe"], "args": {"x": "%x", "shape": ["batch size", 1]}, "op": "reshape"}],)"
      R"("inputs": [{"name": "x", "dtype": "F32", "shape": ["batch size"]}], "version": 1})"
      "\r\n\r\n");
  CHECK(to_text(outputs.at("größe")) == "f32[5, 1]");
}

TEST_CASE("a random input is generated, with its extents from dims and with its strides", "[case]") {
  const TempFolder folder;
  const Case loaded =
      load_case(folder.write("other.json", R"({"version": 1, "dims": {"rows": 3}, "ops": [], "outputs": [],
      "inputs": [{"name": "w", "dtype": "bf16", "shape": ["rows", 2], "strides": [-1, 8], "constant": true,
                  "random": {"seed": 18446744073709551615, "low": 2, "high": 9}}]})"));
  const Array& w = *loaded.arguments.at(0).array;
  const Array expected = Array::random({3, 2}, bf16, {.seed = UINT64_MAX, .low = 2, .high = 9});
  CHECK(elements_of(w.to(f32)) == elements_of(expected.to(f32)));
  CHECK(w.strides() == std::vector<std::int64_t>{-1, 8});
  CHECK(loaded.source.signature[0].role == Role::constant);
}

TEST_CASE("integer expressions have the usual precedence, and divide downwards", "[case]") {
  const auto [text, value] = GENERATE(table<std::string, std::int64_t>({
      {"1 + 2 * n - 3", 8},
      {"-n / 2", -3},
      {"-(n / 2)", -2},
      {"-7 % n", 3},
      {"n - 1 - 1", 3},
      {"100 / n / 2 * 3", 30},
      {"min(n,max( 2 , n-4 ))", 2},
      {"(n < 5) + 2 * (n <= 5) + 4 * (n > 5) + 8 * (n >= 5) + 16 * (n == 5) + 32 * (n != 5)", 26},
      {"-9223372036854775808 + n", INT64_MIN + 5},
  }));
  CHECK(value_of_expression(text) == value);
}

TEST_CASE("loops carry, branches join, and stores reach an inout", "[case]") {
  const Outputs outputs = run_program(program_with(
      R"(
      {"op": "full", "args": {"shape": [], "value": 0}, "out": ["zero"]},
      {"op": "loop", "args": {"count": "n", "carry": [0, "%zero"]}, "out": ["hits", "total"],
       "body": {"counter": "i", "carry": ["count", "sum"], "yield": ["next_count", "%next"], "ops": [
        {"op": "window", "args": {"x": "%x", "offsets": ["i"], "shape": [1], "dropped": [0]}, "out": ["element"]},
        {"op": "cond", "args": {"predicate": "i % every"}, "out": ["next", "next_count"],
         "then": {"ops": [], "yield": ["%sum", "count"]},
         "else": {"ops": [{"op": "add", "args": {"a": "%sum", "b": "%element"}, "out": ["t"]}],
                  "yield": ["%t", "count + 1"]}},
        {"op": "store", "args": {"x": "%x", "offsets": ["i"], "shape": [1], "value": "%next"}}]}},
      {"op": "div", "args": {"a": "%total", "b": "hits"}, "out": ["y"]})",
      R"({"name": "x", "dtype": "f32", "shape": ["n"], "role": "inout"}, {"name": "every", "role": "scalar", "value": 2})",
      R"({"name": "y"}, {"name": "sums", "from": "%x"})"));
  CHECK(elements_of(outputs.at("sums")) == std::vector<float>{1, 1, 4, 4, 9});
  CHECK(elements_of(outputs.at("y")) == std::vector<float>{3});
}

TEST_CASE("the programs in the manual run", "[case][docs]") {
  const std::string page(FileBytes::read(TILERY_SOURCE_DIR "/docs/program-format.md").text());
  std::vector<std::string> results;
  for (std::size_t start = 0; (start = page.find("```json\n", start)) != std::string::npos;) {
    start = page.find('{', start);
    const TempFolder folder;
    const Case loaded = load_case(folder.write("program.json", page.substr(start, page.find("```", start) - start)));
    results.push_back(to_text(kernel_of(loaded)(loaded.arguments).at(0)));
  }
  CHECK(results == std::vector<std::string>{"f32[100, 32]", "f32[]"});
}

TEST_CASE("a bad op is refused with its place and the cause", "[case][errors]") {
  const auto [ops, expected] = GENERATE(table<std::string, std::string>({
      {R"({"op": "warp"})", R"(ops[0]: unknown op "warp")"},
      {R"({"op": "warp", "at": "mlp.cpp:31"})", "mlp.cpp:31: unknown op"},
      {R"({"args": {}})", R"(ops[0] has no "op")"},
      {R"({"op": "exp", "arg": {}})", R"(exp: the op has the unknown key "arg")"},
      {R"({"op": "exp", "args": {"x": "%x", "base": 2}})", R"(exp: unknown argument "base"; the arguments are x)"},
      {R"({"op": "exp"})", "exp: the argument x is missing"},
      {R"({"op": "exp", "args": {"x": "x"}})", R"(exp: argument x: "x" needs a % in front)"},
      {R"({"op": "exp", "args": {"x": "%z"}})", R"(exp: argument x: the tensor "z" is not defined)"},
      {R"({"op": "exp", "args": {"x": 2}})", "ops[0]: exp: x must be a tensor"},
      {R"({"op": "exp", "args": {"x": "%x"}, "out": ["x"]})", R"(exp: the name "x" is defined twice)"},
      {R"({"op": "sort", "args": {"x": "%x"}, "out": ["y"]})", "sort: out has 1 names, but needs 2"},
      {R"({"op": "sum", "args": {"x": "%x", "dim": 0.5}})", "sum: dim must be a list of constant integers"},
      {R"({"op": "cast", "args": {"x": "%x", "dtype": "f8"}})", "cast: argument dtype: "},
      {R"({"op": "reshape", "args": {"x": "%x", "shape": ["m"]}})", R"(no extent or integer is named "m")"},
      {R"({"op": "reshape", "args": {"x": "%x", "shape": ["n +"]}})", "needs a number or a name at column 4"},
      {R"({"op": "exp", "args": {"x": "%x"}, "cube_tile": [[1, 2]]})", "cube_tile must hold"},
      {R"({"op": "store", "args": {"x": "%x", "offsets": [0], "shape": [1], "value": 1}})", "which is an input"},
      {R"({"op": "window", "args": {"x": "%x", "offsets": [], "shape": [1]}})", "offsets has 0 entries"},
      {R"({"op": "window", "args": {"x": "%x", "offsets": [0], "shape": [2], "dropped": [0]}})", "dims of extent 1"},
      {R"({"op": "loop", "args": {"count": 2}, "body": {"ops": [{"op": "warp"}]}})", "ops[0].body.ops[0]: unknown"},
      {R"({"op": "loop", "args": {"count": 2}, "body": {"ops": [], "yield": [1]}})",
       "yields 1 values, but must yield 0"},
      {R"({"op": "loop", "args": {"count": 2}, "body": {"ops": [{"op": "exp", "args": {"x": "%x"}, "out": ["y"]}]}})",
       R"(output "y": the tensor "y" is not defined)"},
      {R"({"op": "cond", "args": {"predicate": "n"}, "then": {"ops": [], "yield": [1]}})", R"(has no "else")"},
      // These are known only at run time.
      {R"({"op": "window", "args": {"x": "%x", "offsets": [3], "shape": [3]}, "out": ["y"]})",
       "ops[0]: window: 3 elements at offset 3 do not fit extent 5"},
      {R"({"op": "full", "args": {"shape": [{"valid": "n", "bound": 4}], "value": 1}, "out": ["y"]})",
       "the extent 5 is beyond its bound 4"},
      {R"json({"op": "add", "args": {"a": "%x", "b": "7 / (n - 5)"}, "out": ["y"]})json", "divided by zero"},
  }));
  CAPTURE(ops);
  CHECK_THROWS_WITH(run_program(program_with(ops)), mentions(expected));
}

TEST_CASE("a bad input is refused with its name and the cause", "[case][errors]") {
  const auto [inputs, expected] = GENERATE(table<std::string, std::string>({
      {R"({"name": "x", "dtype": "f16", "shape": [5]})", R"(input "x" is declared f16[5], but is f32[5] in data)"},
      {R"({"name": "x", "dtype": "f32", "shape": ["n", 1]})", "is declared f32[n, 1], but is f32[5]"},
      {R"({"name": "w", "dtype": "f32", "shape": [5]})", R"(input "w" is not in data.safetensors)"},
      {R"({"name": "x", "dtype": "f32", "shape": [-1]})", R"(input "x": an extent is -1)"},
      {R"({"name": "x", "dtype": "f32", "shape": [5.5]})", "must be an integer, but is 5.5"},
      {R"({"name": "x", "dtype": "f32", "shape": [1, 1, 1, 1, 1, 1, 1, 1, 5]})", "the rank is 9, but the limit is 8"},
      {R"({"name": "x", "dtype": "f32", "shape": [5], "role": "both"})", R"(unknown role "both")"},
      {R"({"name": "x", "dtype": "f32", "shape": [5], "strides": [4611686018427387904]})", "more than the limit"},
      {R"({"name": "w", "dtype": "f32", "shape": ["m"], "random": {}})", R"(the extent "m" has no value)"},
      {R"({"name": "w", "dtype": "u8", "shape": [16777216, 4194304], "random": {}})", "this machine's memory"},
      {message("{}, {}", input_x, input_x), R"(input "x" is defined twice)"},
  }));
  CAPTURE(inputs);
  CHECK_THROWS_WITH(run_program(program_with("", inputs)), mentions("program.json: ") && mentions(expected));
}

TEST_CASE("a bad header or output is refused", "[case][errors]") {
  const auto [program, expected] = GENERATE(table<std::string, std::string>({
      {R"({"version": 2, "novelty": 1})", "has version 2, but this Tilery reads version 1"},
      {R"({"version": 1, "input": []})", R"(unknown key "input")"},
      {R"({"version": 1, "options": {"dump_repro": "there"}})", R"(a case cannot set the option "dump_repro")"},
      {"[]", "the program must be an object"},
      {R"({"version": 1,)", "invalid JSON"},
      {R"({"version": -Infinity})", R"(write "inf", "-inf" or "nan")"},
      {program_with("", input_x, R"({"name": "x", "rtol": -1})"), R"(output "x": rtol is -1)"},
      {program_with("", input_x, R"({"name": "x"}, {"name": "x"})"), "listed twice"},
  }));
  CAPTURE(program);
  CHECK_THROWS_WITH(run_program(program), mentions("program.json: ") && mentions(expected));
}

TEST_CASE("a tensor of an unknown dtype is an error only if the case needs it", "[case][errors]") {
  const TempFolder folder;
  const std::string header = R"({"odd": {"dtype": "F4", "shape": [2], "data_offsets": [0, 1]}})";
  folder.write("data.safetensors", to_little_endian(header.size(), 8) + header + ".");
  const auto load = [&](std::string_view inputs, std::string_view outputs) {
    return load_case(folder.write("program.json", program_with("", inputs, outputs)));
  };
  const std::string generated = R"({"name": "x", "dtype": "f32", "shape": [2], "random": {}})";
  const auto names_it = mentions(R"(tensor "odd" has the dtype "F4")");
  CHECK(load(generated, R"({"name": "x"})").outputs.size() == 1);
  CHECK_THROWS_WITH(load(generated, R"({"name": "odd", "from": "%x"})"), names_it);
  CHECK_THROWS_WITH(load(R"({"name": "odd", "dtype": "u8", "shape": [2]})", ""), names_it);
}

TEST_CASE("nesting loads up to its limit, and no further", "[case][limits]") {
  CHECK(run_program(nested_loops(64)).at("x").size() == 5);
  CHECK_THROWS_WITH(run_program(nested_loops(65)), mentions("limit of 64 levels"));
  CHECK_THROWS_WITH(value_of_expression(std::string(100'000, '(')), mentions("limit of 64 levels"));
}

TEST_CASE("a chain of 10,000 ops runs", "[case][limits]") {
  std::string ops = R"({"op": "neg", "args": {"x": "%x"}, "out": ["t0"]})";
  for (int i = 1; i < 10'000; ++i) {
    ops += message(R"(, {"op": "add", "args": {"a": "%t{}", "b": "%x"}, "out": ["t{}"]})", i - 1, i);
  }
  const Outputs outputs = run_program(program_with(ops, input_x, R"({"name": "t9999"})"));
  CHECK(elements_of(outputs.at("t9999")) == std::vector<float>{9998, 19996, 29994, 39992, 49990});
}
