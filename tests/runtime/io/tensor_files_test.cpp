#include "runtime/io/tensor_files.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cfenv>
#include <cmath>
#include <csignal>
#include <numeric>

#include "dsl/error.hpp"
#include "runtime/io/dlpack.hpp"
#include "runtime/io/dtype_names.hpp"
#include "runtime/io/npy.hpp"
#include "runtime/io/safetensors.hpp"
#include "tests/support/captured_stderr.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/temp_folder.hpp"

using namespace tilery;
using namespace tilery::detail;
using namespace std::string_literals;
using Int64s = std::vector<std::int64_t>;
using Floats = std::vector<float>;

namespace {

template <class T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string npy_file(const std::string& header, const std::string& data, int version = 1) {
  return "\x93NUMPY" + to_little_endian(version, 2) + to_little_endian(header.size(), version == 1 ? 2 : 4) + header +
         data;
}

std::string npy_header(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return message("{'descr': '{}', 'fortran_order': {}, 'shape': {}, }\n", descr, fortran, shape);
}

Array read_npy(const std::string& bytes) { return decode_npy(FileBytes::copy_of(bytes)); }

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape, int begin, int end) {
  return message(R"("{}":{"dtype":"{}","shape":{},"data_offsets":[{},{}]})", name, dtype, shape, begin, end);
}

std::string safetensors_file(const std::string& entries, const std::string& data) {
  return to_little_endian(entries.size() + 2, 8) + "{" + entries + "}" + data;
}

auto tensors_in(const std::string& bytes) { return decode_safetensors(FileBytes::copy_of(bytes)).arrays; }

void check_same(const Array& got, const Array& expected) {
  CHECK(to_text(got) == to_text(expected));
  CHECK(bytes_of(got.contiguous()) == bytes_of(expected.contiguous()));
}

}  // namespace

TEST_CASE("every dtype and shape survives npy, safetensors and DLPack", "[io]") {
  const DType dtype = GENERATE(from_range(all_dtypes));
  const Array source = Array::random({12}, dtype, {.low = -100, .high = 100});
  const TempFolder folder;
  for (const Array& array : {source, Array::zeros({2, 0}, dtype), Array::view(source.raw_data(), dtype, {}),
                             Array::view(source.raw_data(), dtype, {4, 3}, {1, 4})}) {
    save_npy(folder.path("a.npy"), array);
    check_same(load_npy(folder.path("a.npy")), dtype == bf16 ? array.to(f32) : array);
    const std::string name = "b \"{}\"\\\n\u00e9";
    save_safetensors(folder.path("a.safetensors"), {{"a", Array::zeros({3}, u8)}, {name, array}});
    check_same(load_safetensors(folder.path("a.safetensors")).at(name), array);
    check_same(from_dlpack(to_dlpack(array)), array);
    check_same(from_dlpack_versioned(to_dlpack_versioned(array)), array);
  }
}

TEST_CASE("npy files load as people save them", "[io][npy]") {
  const int version = GENERATE(1, 2, 3);
  const auto read = [&](const std::string& header, const std::string& data) {
    return read_npy(npy_file(header, data, version));
  };
  const Array fortran = read(npy_header("<f4", "(2, 3)", "True"), raw(Floats{0, 1, 2, 3, 4, 5}));
  CHECK(fortran.shape() == Int64s{2, 3});
  CHECK(bytes_of(fortran) == raw(Floats{0, 2, 4, 1, 3, 5}));
  CHECK(elements_of(read(npy_header(">f4", "(1,)"), "\x3f\xc0\0\0"s)) == Floats{1.5});
  CHECK(elements_of(read(npy_header(">f8", "()"), "\x3f\xf8\0\0\0\0\0\0"s)) == Floats{1.5});
  CHECK(elements_of(read(npy_header("<f8", "(2,)"), raw<double>({0.1, -2}))) == Floats{0.1F, -2});
  CHECK(elements_of<int>(read(npy_header(">i2", "(1,)"), "\xff\xfe")) == std::vector{-2});
  CHECK(elements_of<std::int64_t>(read(npy_header("<u4", "(1,)"), "\xff\xff\xff\xff")) == Int64s{0xffffffff});
  CHECK(to_text(read(R"({"shape":(1L,2L),"descr":"|b1","fortran_order":False})", "\1\1")) == "bool[1, 2]");
}

TEST_CASE("random, converted and loaded arrays are the same under any rounding mode", "[io][array]") {
  const Array tiny = Array::random({200}, f32, {.low = -1e-5, .high = 1e-5});
  const std::string doubles = npy_file(npy_header("<f8", "(2,)"), raw<double>({0.1, -0.1}));
  const RandomOptions range = {.low = -0.1, .high = 1e9};
  const auto make = [&] {
    return std::vector{Array::random({200}), Array::random({200}, i64, range), tiny.to(f16), read_npy(doubles)};
  };
  const std::vector<Array> expected = make();
  const int mode = GENERATE(FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO);
  std::fesetround(mode);
  const std::vector<Array> got = make();
  const int mode_after = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(mode_after == mode);
  for (std::size_t i = 0; i < got.size(); ++i) check_same(got[i], expected[i]);
}

TEST_CASE("a bad npy file is refused with its cause", "[io][npy]") {
  const auto refuses = [](const std::string& bytes, const std::string& cause) {
    CHECK_THROWS_WITH(read_npy(bytes), mentions(cause));
  };
  refuses("PK\3\4", ".npz");
  refuses(npy_file(npy_header("<f4", "()"), "1234", 4), "version 4");
  refuses(npy_file(npy_header("<f4", "(2,)"), "1234"), "takes 8 bytes, but there are 4");
  refuses(npy_file(npy_header("<f4", "()"), "12345"), "too long");
  refuses(npy_file(npy_header("<c8", "()"), "12345678"), "astype");
  refuses(npy_file(npy_header("", "()"), ""), "not supported");
  refuses(npy_file(npy_header("<f4", "(-1,)"), ""), "negative");
  refuses(npy_file(npy_header("<f4", "(4294967296, 4294967296)"), ""), "too large");
  refuses(npy_file(npy_header("<f8", "(1000000000000,)"), ""), "truncated");
  refuses(npy_file(npy_header("<f4", "(1,1,1,1,1,1,1,1,1)"), "1234"), "rank 9");
  refuses(npy_file(npy_header("<u8", "()"), std::string(8, '\xff')), "does not fit");
  refuses(npy_file("{'descr': [('a', '<f4')]}", ""), "structured");
  refuses(npy_file("{'descr': '<f4'}", ""), "lacks");
  refuses(npy_file("{'shape': (), 'shape': ()}", ""), "repeated");
  const std::string whole = npy_file(npy_header("<f4", "()"), "1234");
  for (std::size_t length = 0; length < whole.size(); ++length)
    CHECK_THROWS_AS(read_npy(whole.substr(0, length)), Error);
}

TEST_CASE("safetensors load at any alignment", "[io][safetensors]") {
  const std::string padding(GENERATE(range(0, 4)), ' ');
  const auto arrays = tensors_in(safetensors_file(
      R"("__metadata__":{"format":"pt"},)" + entry("b", "F32", "[2]", 3, 11) + "," + entry("c", "U8", "[3]", 0, 3) +
          "," + entry("a", "F64", "[]", 11, 19) + "," + entry("d", "BF16", "[0]", 3, 3) + padding,
      "abc" + raw(Floats{1.5, 2.5}) + raw<double>({4})));
  CHECK(arrays.size() == 4);
  CHECK(elements_of(arrays.at("a")) == Floats{4});
  CHECK(elements_of(arrays.at("b")) == Floats{1.5, 2.5});
  CHECK(bytes_of(arrays.at("c")) == "abc");
}

TEST_CASE("a bad safetensors file is refused with its cause", "[io][safetensors]") {
  const auto refuses = [](const std::string& entries, const std::string& data, const std::string& cause) {
    CHECK_THROWS_WITH(tensors_in(safetensors_file(entries, data)), mentions(cause));
  };
  const std::string first = entry("a", "U8", "[2]", 0, 2);
  refuses(first, "1", "truncated: tensor \"a\"");
  refuses(first, "123", "follow the last tensor");
  refuses(first + "," + entry("b", "U8", "[2]", 1, 3), "123", "overlaps");
  refuses(first + "," + entry("b", "U8", "[1]", 3, 4), "1234", "gap");
  refuses(first + "," + first, "12", "\"a\" appears twice");
  refuses(entry("w", "F32", "[2]", 0, 4), "1234", "tensor \"w\": the data is truncated");
  refuses(entry("w", "F8_E4M3", "[2]", 0, 1), "1", "takes 2 bytes");
  refuses(entry("w", "F4", "[4]", 0, 2), "1", "truncated");
  refuses(entry("w", "U8", "[1.5]", 0, 1), "1", "must be an integer");
  refuses(entry("w", "U8", "[18446744073709551615]", 0, 1), "1", "below 2^63");
  refuses(entry("w", "U8", "[1]", -1, 0), "1", "data_offsets");
  refuses(R"("w":{"dtype":"U8"})", "", "has no");
  refuses("\"w\":" + std::string(1000, '['), "", "deeper than");
  refuses("}\0{"s, "", "zero byte");
  CHECK_THROWS_WITH(tensors_in(to_little_endian(1ULL << 63, 8)), mentions("limit"));
  CHECK_THROWS_WITH(tensors_in("version https://git-lfs.github.com/spec/v1"), mentions("Git LFS"));
  const std::string whole = safetensors_file(first, "12");
  for (std::size_t length = 0; length < whole.size(); ++length) {
    CHECK_THROWS_WITH(tensors_in(whole.substr(0, length)), mentions("truncated"));
  }
}

TEST_CASE("each FP8 code widens to the bf16 of its value", "[io][safetensors]") {
  const int fraction_bits = GENERATE(3, 2);
  const bool is_e4m3 = fraction_bits == 3;
  std::string codes(256, '\0');
  std::iota(codes.begin(), codes.end(), '\0');
  const Array wide =
      tensors_in(safetensors_file(entry("w", is_e4m3 ? "F8_E4M3" : "F8_E5M2", "[2,128]", 0, 256), codes)).at("w");
  REQUIRE(to_text(wide) == "bf16[2, 128]");
  const Floats values = elements_of(wide.to(f32));

  // From zero up, the step doubles with each exponent after the first two.
  Floats expected = {0};
  for (float step = is_e4m3 ? 0x1p-9F : 0x1p-16F; expected.back() < (is_e4m3 ? 448 : 57344);) {
    expected.push_back(expected.back() + step);
    const std::size_t code = expected.size() - 1;
    if (code >> fraction_bits >= 2 && code % (1 << fraction_bits) == 0) step *= 2;
  }
  if (!is_e4m3) expected.push_back(INFINITY);
  for (std::size_t code = 0; code < 128; ++code) {
    CAPTURE(fraction_bits, code);
    CHECK(std::signbit(values[128 + code]));
    for (const float value : {values[code], -values[128 + code]}) {
      CHECK((code < expected.size() ? value == expected[code] : std::isnan(value)));
    }
  }
}

TEST_CASE("a tensor of an unknown dtype is left out with a warning, and the others load", "[io][safetensors]") {
  const std::string dtype = GENERATE("F8_E8M0", "F8_E4M3FNUZ", "F4", "C64");
  const TempFolder folder;
  const std::string path =
      folder.write("a.safetensors",
                   safetensors_file(entry("odd", dtype, "[6]", 0, 3) + "," + entry("w", "U8", "[2]", 3, 5), "...ab"));
  const std::string index =
      folder.write("index.json", R"({"weight_map": {"odd": "a.safetensors", "w": "a.safetensors"}})");
  for (const std::string& source : {path, index}) {
    const CapturedStderr log;
    const auto arrays = load_safetensors(source);
    CHECK(arrays.size() == 1);
    CHECK(bytes_of(arrays.at("w")) == "ab");
    CHECK_THAT(log.text(), mentions("a.safetensors: tensor \"odd\" has the dtype \"" + dtype));
  }
}

TEST_CASE("an index gives each tensor from the shard that it names", "[io][safetensors]") {
  const TempFolder folder;
  save_safetensors(folder.path("1.safetensors"), {{"a", array_of<float>({1})}, {"b", array_of<float>({-1})}});
  save_safetensors(folder.path("2.safetensors"), {{"b", array_of<float>({2})}});
  const auto load = [&](const std::string& text) { return load_safetensors(folder.write("m.index.json", text)); };
  const auto arrays = load(R"({"metadata": {}, "weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})");
  CHECK(arrays.size() == 2);
  CHECK(elements_of(arrays.at("a")) == Floats{1});
  CHECK(elements_of(arrays.at("b")) == Floats{2});

  CHECK_THROWS_WITH(load(R"({"weight_map": {"a": "2.safetensors"}})"), mentions(R"("a" is not in "2.safetensors")"));
  CHECK_THROWS_WITH(load(R"({"weight_map": {"a": "3.safetensors"}})"), mentions("3.safetensors: cannot open"));
  CHECK_THROWS_WITH(load(R"({"weight_map": {"a": "../1.safetensors"}})"), mentions("outside the index's folder"));
  CHECK_THROWS_WITH(load(R"({"weight_map": {"a": 1}})"), mentions("must be a string"));
  CHECK_THROWS_WITH(load("{}"), mentions("m.index.json: the index has no \"weight_map\""));
}

TEST_CASE("a PyTorch pickle is named as one", "[io]") {
  const std::string zip = "PK\3\4\0\0\10\10"s + std::string(22, '\0');
  for (const std::string& bytes : {zip + "archive/data.pkl", "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8"s}) {
    CHECK_THROWS_WITH(tensors_in(bytes), mentions("pickle") && mentions("PyTorch"));
    CHECK_THROWS_WITH(read_npy(bytes), mentions("pickle"));
  }
  CHECK_THROWS_WITH(tensors_in(zip + "a.npy"), mentions(".npz"));
  // A header of 0x280 bytes makes a file start as a pickle does.
  CHECK(tensors_in(safetensors_file(std::string(0x280 - 2, ' '), "")).empty());
}

TEST_CASE("a large file is mapped, and neither stores nor saving over it harm anything", "[io]") {
  const TempFolder folder;
  const std::string path = folder.path("large.safetensors");
  const Array saved = Array::random({1 << 19}, f32);
  save_safetensors(path, {{"a", Array::zeros({3}, u8)}, {"w", saved}});
  const Array mapped = load_safetensors(path).at("w");
  CHECK_THAT(std::string(FileBytes::read("/proc/self/maps").text()), mentions("large.safetensors"));
  load_safetensors(path).at("w").data<float>()[0] = 42;
  CHECK(load_safetensors(path).at("w").data<float>()[0] == saved.data<float>()[0]);
  save_safetensors(path, {});
  CHECK(bytes_of(mapped).compare(bytes_of(saved)) == 0);
  CHECK(load_safetensors(path).empty());
}

TEST_CASE("a failed save keeps the old file and leaves no other", "[io]") {
  const TempFolder folder;
  const std::string path = folder.write("out", "old");
  CHECK_THROWS_WITH(save_safetensors(path, {{"\xff", Array()}}), mentions("UTF-8"));
  CHECK_THROWS_WITH(save_safetensors(path, {{"__metadata__", Array()}}), mentions("reserves"));
  CHECK_THROWS_WITH(save_npy(folder.path("none/out"), Array()), mentions("none/out: ") && mentions("No such file"));
  CHECK_THROWS_WITH(save_npy(folder.path(), Array()), mentions("Is a directory"));
  CHECK_THROWS_WITH(load_npy(folder.path()), mentions("Is a directory"));
  CHECK_THROWS_WITH(load_npy(folder.path("none")), mentions("none: ") && mentions("No such file"));

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  std::string failure;
  setrlimit(RLIMIT_FSIZE, &small);
  try {
    save_npy(path, Array::zeros({1000}));
  } catch (const Error& error) {
    failure = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  CHECK_THAT(failure, mentions("File too large"));
  CHECK(folder.list() == std::vector{"out"s});
  CHECK(folder.read("out") == "old");
}

TEST_CASE("saving follows links and keeps permissions, and pipes work", "[io]") {
  const TempFolder folder;
  REQUIRE(chmod(folder.write("target", "old").c_str(), 0600) == 0);
  REQUIRE(symlink("target", folder.path("link").c_str()) == 0);
  write_file_atomically(folder.path("link"), {"ne", "w"});
  struct stat status {};
  stat(folder.path("target").c_str(), &status);
  CHECK(folder.read("target") == "new");
  CHECK((status.st_mode & 0777) == 0600);

  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  save_npy(message("/dev/fd/{}", ends[1]), array_of<float>({1, 2}));
  close(ends[1]);
  CHECK(elements_of(load_npy(message("/dev/fd/{}", ends[0]))) == Floats{1, 2});
  close(ends[0]);
}

TEST_CASE("saving to a descriptor's path reaches the file that it has open", "[io]") {
  const TempFolder folder;
  const std::string path = folder.write("out", "earlier");
  const bool appends = GENERATE(false, true);
  const int descriptor = open(path.c_str(), O_RDWR | (appends ? O_APPEND : 0));
  if (GENERATE(false, true)) unlink(path.c_str());
  const std::vector<std::string> names = folder.list();
  write_file_atomically(message("{}/{}", GENERATE("/proc/self/fd", "/dev/fd"), descriptor), {"new"});
  std::string held(16, '\0');
  held.resize(pread(descriptor, held.data(), held.size(), 0));
  close(descriptor);
  CHECK(held == (appends ? "earliernew" : "new"));
  CHECK(folder.list() == names);
}

TEST_CASE("saving to a standard stream that is a file keeps its place among the other output", "[io]") {
  const CapturedStderr log;
  std::fputs("before, ", stderr);
  write_file_atomically("/dev/stderr", {"saved"});
  std::fputs(", after", stderr);
  CHECK(log.text() == "before, saved, after");
}

TEST_CASE("dtype names are read leniently", "[io]") {
  for (const DType dtype : all_dtypes) CHECK(parse_dtype_name(name_of(dtype)) == dtype);
  for (const char* name : {"F32", "float32", "fp32", "torch.float32"}) CHECK(parse_dtype_name(name) == f32);
  CHECK(parse_dtype_name("BFloat16") == bf16);
  CHECK_THROWS_WITH(parse_dtype_name("float64"), mentions("\"float64\"") && mentions("f32, f16, bf16"));
}
