#include "runtime/io/npy.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "jit/support/text.hpp"
#include "jit/support/text_cursor.hpp"
#include "runtime/io/tensor_files.hpp"

namespace tilery::detail {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t max_npy_header_bytes = std::size_t{1} << 20;

struct NpyType {
  std::string_view code;
  DType dtype = f32;
  ForeignType foreign = ForeignType::none;
};

constexpr std::array npy_types = {
    NpyType{"f4", f32},
    NpyType{"f2", f16},
    NpyType{"i8", i64},
    NpyType{"i4", i32},
    NpyType{"i1", i8},
    NpyType{"u1", u8},
    NpyType{"b1", boolean},
    NpyType{.code = "f8", .foreign = ForeignType::f64},
    NpyType{.code = "i2", .foreign = ForeignType::i16},
    NpyType{.code = "u2", .foreign = ForeignType::u16},
    NpyType{.code = "u4", .foreign = ForeignType::u32},
    NpyType{.code = "u8", .foreign = ForeignType::u64},
};

/// Reads `descr`, as in "<f4".
StoredTensor stored_as(std::string_view descr, std::vector<std::int64_t> shape) {
  const bool has_order = descr.find_first_of("<>|=") == 0;
  for (const NpyType& type : npy_types) {
    if (type.code == descr.substr(has_order ? 1 : 0))
      return {type.dtype, type.foreign, descr[0] == '>', std::move(shape)};
  }
  throw Error("the dtype {} is not supported; convert the array first, as with array.astype(numpy.float32)",
              in_quotes(descr));
}

struct NpyHeader {
  StoredTensor tensor;
  bool fortran_order;
};

/// Parses the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class NpyHeaderParser : TextCursor {
 public:
  explicit NpyHeaderParser(std::string_view text) : TextCursor{text, " \t\r\n"} {}

  NpyHeader parse() {
    expect("{");
    parse_items("}", [&] { parse_entry(); });
    if (!is_at_end()) fail("its end");
    if (!descr_ || !fortran_order_ || !shape_) throw Error("the header lacks one of descr, fortran_order and shape");
    return {stored_as(*descr_, std::move(*shape_)), *fortran_order_};
  }

 private:
  void parse_entry() {
    const std::string_view key = parse_string();
    expect(":");
    if (key == "descr" && !descr_) {
      if (take("[")) throw Error("structured arrays are not supported; save each field on its own");
      descr_ = parse_string();
    } else if (key == "fortran_order" && !fortran_order_) {
      fortran_order_ = take("True");
      if (!*fortran_order_) expect("False");
    } else if (key == "shape" && !shape_) {
      shape_.emplace();
      expect("(");
      parse_items(")", [&] { shape_->push_back(parse_extent()); });
    } else {
      throw Error("the header has an unknown or repeated key {}", in_quotes(key));
    }
  }

  template <class ParseItem>
  void parse_items(std::string_view closing, const ParseItem& parse_item) {
    while (!take(closing)) {
      parse_item();
      if (!take(",")) return expect(closing);
    }
  }

  std::string_view parse_string() {
    const char quote = take("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::string_view text = rest.substr(0, rest.find(quote));
    rest.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }

  std::int64_t parse_extent() {
    const std::optional<std::int64_t> extent = take_integer();
    if (!extent) fail("an extent below 2^63");
    take("L");  // Python 2 wrote 3L.
    return *extent;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(token);
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw Error("the header is malformed: expected {} at {}", expected, in_quotes(rest.substr(0, 20)));
  }

  std::optional<std::string_view> descr_;
  std::optional<bool> fortran_order_;
  std::optional<std::vector<std::int64_t>> shape_;
};

/// The text of the header, after the magic, the version and the length.
std::string_view find_npy_header(std::string_view bytes) {
  refuse_other_formats(bytes);
  if (!bytes.starts_with(npy_magic)) throw Error("not an npy file: it does not start with \\x93NUMPY");
  if (bytes.size() < 12) throw Error("the file is truncated: it has only {} bytes", bytes.size());
  const std::uint64_t version = from_little_endian(bytes.substr(6, 1));
  if (version < 1 || version > 3) throw Error("npy version {} is not supported; the versions are 1, 2 and 3", version);
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::uint64_t length = from_little_endian(bytes.substr(8, length_bytes));
  if (length > max_npy_header_bytes) {
    throw Error("the header has {} bytes, but the limit is {}", length, max_npy_header_bytes);
  }
  const std::string_view header = bytes.substr(8 + length_bytes, length);
  if (header.size() < length) throw Error("the file is truncated: it ends within its header of {} bytes", length);
  return header;
}

Array with_dims_reversed(const Array& array) {
  return Array::view(array.raw_data(), array.dtype(), {array.shape().rbegin(), array.shape().rend()},
                     {array.strides().rbegin(), array.strides().rend()})
      .to(array.dtype());
}

std::string npy_header_for(const Array& array) {
  const auto* type = std::find_if(npy_types.begin(), npy_types.end(),
                                  [&](const NpyType& candidate) { return candidate.dtype == array.dtype(); });
  std::string extents;
  for (const std::int64_t extent : array.shape()) extents += message("{}, ", extent);
  std::string text = message("{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }",
                             size_of(array.dtype()) == 1 ? "|" : "<", type->code, extents);
  const std::size_t unpadded = npy_magic.size() + 4 + text.size() + 1;
  text.append(-unpadded % 64, ' ').append("\n");
  return std::string(npy_magic) + to_little_endian(1, 2) + to_little_endian(text.size(), 2) + text;
}

}  // namespace

Array decode_npy(const FileBytes& file) {
  const std::string_view header_text = find_npy_header(file.text());
  NpyHeader header = NpyHeaderParser(header_text).parse();
  const auto data_start = static_cast<std::size_t>(header_text.data() - file.text().data()) + header_text.size();
  const bool reversed = header.fortran_order && header.tensor.shape.size() > 1;
  if (reversed) std::reverse(header.tensor.shape.begin(), header.tensor.shape.end());
  const Array stored = decode_elements(header.tensor, file, data_start, file.size);
  return reversed ? with_dims_reversed(stored) : stored;
}

}  // namespace tilery::detail

namespace tilery {

Array load_npy(const std::string& path) {
  return detail::naming_errors(path, [&] { return detail::decode_npy(detail::FileBytes::read(path)); });
}

void save_npy(const std::string& path, const Array& array) {
  detail::naming_errors(path, [&] {
    const Array dense = array.dtype() == bf16 ? array.to(f32) : array.contiguous();
    detail::write_file_atomically(path, {detail::npy_header_for(dense), detail::bytes_of(dense)});
  });
}

}  // namespace tilery
