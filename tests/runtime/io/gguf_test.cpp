#include <fstream>
#include <tilery/tilery.hpp>

#include "runtime/kernel/weights.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/gguf_writer.hpp"
#include "tests/support/temp_folder.hpp"

namespace {

namespace tl = tilery;
using Integers = std::vector<std::int64_t>;

tl::GgufFile loaded(const std::string& bytes) { return tl::load_gguf(TempFolder().write("m.gguf", bytes)); }

GgufWriter two_tensors() {
  GgufWriter writer;
  writer.metadata = {{"words", std::vector<std::string>{"a", "", "bc"}}};
  writer.add("blocks", tl::Array::random({3, 68}, tl::u8, {.low = 0, .high = 256}));
  writer.add("floats", tl::Array::random({1, 5}));
  return writer;
}

/// How much of the mapping that holds the array is in this process's memory.
std::int64_t resident_kib(const tl::Array& array) {
  const auto address = reinterpret_cast<std::uintptr_t>(array.raw_data());
  std::ifstream maps("/proc/self/smaps");
  bool holds_it = false;
  for (std::string line; std::getline(maps, line);) {
    if (holds_it && line.starts_with("Rss:")) return std::stoll(line.substr(4));
    if (const std::size_t dash = line.find('-'); dash < line.find(' ')) {
      holds_it = address < std::stoull(line.substr(dash + 1), nullptr, 16);
    }
  }
  return -1;
}

}  // namespace

TEST_CASE("a GGUF file gives its tensors at any alignment, though the last lacks its padding") {
  GgufWriter writer = two_tensors();
  writer.version = GENERATE(2, 3);
  writer.alignment = GENERATE(1, 24, 32, 4096);
  if (writer.alignment != 32) writer.metadata["general.alignment"] = static_cast<std::int64_t>(writer.alignment);
  const tl::GgufFile file = loaded(writer.bytes());
  CHECK(file.tensor_names() == std::vector<std::string>{"blocks", "floats"});
  const tl::GgufTensor blocks = file.tensor("blocks"), floats = file.tensor("floats");
  CHECK(blocks.format == "q8_0");
  CHECK(blocks.shape == Integers{3, 64});
  CHECK(blocks.array.shape() == Integers{3, 68});
  CHECK(elements_of<std::uint8_t>(blocks.array) ==
        elements_of<std::uint8_t>(tl::Array::random({3, 68}, tl::u8, {.low = 0, .high = 256})));
  CHECK(floats.format == "f32");
  CHECK(floats.array.is_read_only());
  CHECK(elements_of(floats.array) == elements_of(tl::Array::random({1, 5})));
}

TEST_CASE("GGUF metadata of every width is widened") {
  GgufWriter writer;
  writer.metadata = {{"bool", true}, {"text", std::string("a\0b", 3)}, {"f64s", std::vector{0.1, -2.0}}};
  writer.raw_metadata = {{"u8", little_endian(0) + "\xff"},
                         {"i8", little_endian(1) + "\xff"},
                         {"u32", little_endian(4) + little_endian(-1)},
                         {"f32", little_endian(6) + little_endian(0.5F)},
                         {"i16s", little_endian(9) + little_endian(3) + little_endian(2L) + little_endian(-2)}};
  auto expected = writer.metadata;
  expected.insert({{"u8", 255L}, {"i8", -1L}, {"u32", 4294967295L}, {"f32", 0.5}, {"i16s", Integers{-2, -1}}});
  CHECK((loaded(writer.bytes()).metadata() == expected));
}

TEST_CASE("a GGUF tensor of a type that Tilery lacks is an error only when it is asked for") {
  GgufWriter writer = two_tensors();
  writer.tensors["exotic"] = {10, {256}, std::string(84, 'x')};
  writer.tensors["future"] = {900, {1}, "x"};
  const tl::GgufFile file = loaded(writer.bytes());
  CHECK(file.tensor("floats").array.size() == 5);
  CHECK_THROWS_WITH(file.tensor("exotic"), mentions(R"(m.gguf: tensor "exotic" has the type q2_k)"));
  CHECK_THROWS_WITH(file.tensor("future"), mentions("the type number 900"));
  CHECK_THROWS_WITH(file.tensor("absent"), mentions(R"(there is no tensor "absent")"));
}

TEST_CASE("a GGUF file that is cut anywhere is refused as truncated") {
  const std::string bytes = two_tensors().bytes();
  for (std::size_t size = 4; size < bytes.size(); ++size) {
    CHECK_THROWS_WITH(loaded(bytes.substr(0, size)), mentions("m.gguf") && mentions("truncated"));
  }
  CHECK_THROWS_WITH(loaded(bytes.substr(0, 55)), mentions(R"(key "words")"));
  CHECK_THROWS_WITH(loaded(bytes.substr(0, bytes.size() - 1)), mentions(R"(tensor "floats")"));
}

TEST_CASE("an inconsistent GGUF file is refused, with the tensor or the key") {
  const auto check = [](const std::string& text, const auto& damage) {
    GgufWriter writer = two_tensors();
    damage(writer);
    CHECK_THROWS_WITH(loaded(writer.bytes()), mentions(text));
  };
  const auto list = [](int type, std::int64_t count) {
    return little_endian(9) + little_endian(type) + little_endian(count);
  };
  check("version 1", [](auto& w) { w.version = 1; });
  check("big-endian", [](auto& w) { w.version = 3 << 24; });
  check(R"("general.alignment": it must be a positive)", [](auto& w) { w.metadata["general.alignment"] = 0L; });
  check(R"("words": it appears twice)", [](auto& w) { w.raw_metadata["words"] = little_endian(0) + "x"; });
  check(R"("k": its value has the unknown type 13)", [](auto& w) { w.raw_metadata["k"] = little_endian(13); });
  check(R"("k": it is a list of lists)", [&](auto& w) { w.raw_metadata["k"] = list(9, 0); });
  check("list items take the file past its limit", [&](auto& w) { w.raw_metadata["k"] = list(8, -1); });
  check(R"("k": the file is truncated)", [&](auto& w) { w.raw_metadata["k"] = list(8, 1 << 20); });
  check(R"("blocks": the rows of its shape [3, 48] are not whole)", [](auto& w) {
    w.tensors["blocks"].shape = {3, 48};
  });
  check(R"("blocks": the rows of its shape [] are not whole)", [](auto& w) { w.tensors["blocks"].shape = {}; });
  check(R"("floats": it has rank 9)", [](auto& w) { w.tensors["floats"].shape.assign(9, 1); });
  check("too large for any memory", [](auto& w) { w.tensors["floats"].shape = {1L << 40, 1L << 40}; });
  check("no multiple of the alignment 32", [](auto& w) { w.tensors["floats"].shift = -4; });
  check("within another tensor", [](auto& w) { w.tensors["floats"].shift = -32; });
  check(R"("floats": the file is truncated)", [](auto& w) { w.tensors["floats"].shift = -256; });
  CHECK_THROWS_WITH(loaded("GGUF" + little_endian(3) + little_endian(1L << 40)),
                    mentions("tensors take the file past"));
  CHECK_THROWS_WITH(loaded("version https://git-lfs"), mentions("Git LFS pointer"));
  CHECK_THROWS_WITH(loaded(""), mentions("not a GGUF file"));
}

TEST_CASE("the pages of a GGUF tensor go once it is packed, and come back when it is read") {
  const tl::Array original = tl::Array::random({1024, 1024});
  GgufWriter writer;
  writer.add("w", original);
  const tl::Array w = loaded(writer.bytes()).tensor("w").array, x = tl::Array::random({20, 1024});
  const tl::Kernel project = tl::jit("project", [](tl::Tensor a, tl::Tensor b) { return tl::matmul(a, b); },
                                     {tl::input("x"), tl::constant("w")});
  CHECK((elements_of(project(x, w)[0]) == elements_of(project(x, original)[0])));
  CHECK(resident_kib(w) < 1024);
  CHECK((elements_of(w) == elements_of(original)));
  CHECK(resident_kib(w) >= 4096);
}

TEST_CASE("some columns of a GGUF matrix are packed from the file, with no other copy") {
  const bool has_blocks = GENERATE(false, true);
  const tl::Array floats = tl::Array::random({2000, 1024});
  const tl::Array original =
      has_blocks ? tl::jit("quantize", [](tl::Tensor w) { return tl::quantize(w, "q8_0"); })(floats)[0] : floats;
  GgufWriter writer;
  writer.add("w", original);
  const std::int64_t block = has_blocks ? 34 : 32;
  const auto columns_of = [&](const tl::Array& whole) { return whole.narrow(1, 8 * block, 16 * block); };
  const tl::Array w = columns_of(loaded(writer.bytes()).tensor("w").array), copy = columns_of(original).contiguous();

  const auto products = [&](tl::Tensor x, tl::Tensor b) {
    const auto times = [&](const tl::Tensor& a, const tl::Tensor& rows) {
      return has_blocks ? tl::quantized_matmul(a, rows, "q8_0") : tl::matmul(a, rows, {.transpose_b = true});
    };
    const tl::Tensor corner = b(tl::Slice{192, 2000}, tl::Slice{4 * block, 16 * block});
    std::vector results = {times(x, b), times(x(tl::all, tl::Slice{128, 512}), corner)};
    if (!has_blocks) results.push_back(tl::matmul(results[1], corner));
    return results;
  };
  const tl::Kernel kernel = tl::jit("products", products, {tl::input("x"), tl::constant("w")});
  const tl::Array x = tl::Array::random({20, 512});
  const std::vector<tl::Array> expected = kernel(x, copy);
  for (const char* mode : {"native", "checked"}) {
    const tl::ScopedOption option("run_mode", mode);
    const std::vector<tl::Array> results = kernel(x, w);
    for (std::size_t i = 0; i < results.size(); ++i) CHECK((elements_of(results[i]) == elements_of(expected[i])));
  }
  const auto weight = tl::detail::Weight::find(w);
  CHECK(!weight->dense_copy);
  CHECK(weight->memory.packed_bytes() == tl::detail::Weight::find(copy)->memory.packed_bytes());
  CHECK(resident_kib(w) < 1024);
}
