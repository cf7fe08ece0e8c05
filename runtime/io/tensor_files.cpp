#include "runtime/io/tensor_files.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "dsl/error.hpp"
#include "jit/support/float_mode.hpp"
#include "jit/support/half.hpp"
#include "runtime/array/storage.hpp"

namespace tilery::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are mapped as they lie in little-endian files");

/// Reads `Stored` values at any alignment, and writes them to `target` as `Element`.
template <class Stored, class Element>
void copy_elements(const std::byte* source, bool big_endian, const Array& target) {
  auto* elements = reinterpret_cast<Element*>(target.raw_data());
  for (std::int64_t i = 0, count = target.size(); i < count; ++i) {
    std::array<std::byte, sizeof(Stored)> bytes;
    std::memcpy(bytes.data(), source + i * sizeof(Stored), sizeof(Stored));
    if (big_endian) std::reverse(bytes.begin(), bytes.end());
    const auto value = std::bit_cast<Stored>(bytes);
    if constexpr (std::is_same_v<Stored, std::uint64_t>) {
      if (value > std::numeric_limits<std::int64_t>::max()) throw Error("the uint64 {} does not fit in i64", value);
    }
    elements[i] = static_cast<Element>(value);
  }
}

/// E4M3 has no infinity: only the code of all ones is NaN.
float e4m3_to_float(std::uint8_t bits) {
  const int exponent = bits >> 3 & 15, fraction = bits & 7;
  const auto significand = static_cast<float>(exponent == 0 ? fraction : 8 + fraction);
  const float magnitude = (bits & 0x7f) == 0x7f ? NAN : std::ldexp(significand, std::max(exponent, 1) - 10);
  return bits >= 0x80 ? -magnitude : magnitude;
}

/// E5M2 is the upper half of an f16.
float e5m2_to_float(std::uint8_t bits) { return f16_to_float(static_cast<std::uint16_t>(bits << 8)); }

/// bf16 holds every value of both kinds of FP8 exactly.
template <float (*ToFloat)(std::uint8_t)>
void widen_fp8(const std::byte* source, bool /*big_endian*/, const Array& target) {
  std::array<std::uint16_t, 256> widened;
  for (int code = 0; code < 256; ++code) widened[code] = float_to_bf16(ToFloat(static_cast<std::uint8_t>(code)));
  std::transform(source, source + target.size(), target.data<std::uint16_t>(),
                 [&](std::byte code) { return widened[std::to_integer<std::size_t>(code)]; });
}

struct ElementDecoder {
  DType dtype;
  int stored_bytes;
  void (*copy)(const std::byte* source, bool big_endian, const Array& target);
};

template <class Stored, class Element = Stored>
ElementDecoder decoder_to(DType dtype) {
  return {dtype, sizeof(Stored), copy_elements<Stored, Element>};
}

ElementDecoder decoder_for(const StoredTensor& tensor) {
  switch (tensor.foreign) {
    case ForeignType::f64: return decoder_to<double, float>(f32);
    case ForeignType::i16: return decoder_to<std::int16_t, std::int32_t>(i32);
    case ForeignType::u16: return decoder_to<std::uint16_t, std::int32_t>(i32);
    case ForeignType::u32: return decoder_to<std::uint32_t, std::int64_t>(i64);
    case ForeignType::u64: return decoder_to<std::uint64_t, std::int64_t>(i64);
    case ForeignType::f8_e4m3: return {bf16, 1, widen_fp8<e4m3_to_float>};
    case ForeignType::f8_e5m2: return {bf16, 1, widen_fp8<e5m2_to_float>};
    case ForeignType::none: break;
  }
  switch (size_of(tensor.dtype)) {
    case 8: return decoder_to<std::int64_t>(tensor.dtype);
    case 4: return decoder_to<std::int32_t>(tensor.dtype);
    case 2: return decoder_to<std::uint16_t>(tensor.dtype);
    default: return decoder_to<std::uint8_t>(tensor.dtype);
  }
}

}  // namespace

const Array* TensorFile::find(const std::string& name) const {
  if (const auto fault = unreadable.find(name); fault != unreadable.end()) throw Error("{}", fault->second);
  const auto found = arrays.find(name);
  return found != arrays.end() ? &found->second : nullptr;
}

void refuse_other_formats(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs")) {
    throw Error("this is a Git LFS pointer, not the tensors; fetch them with git lfs pull");
  }
  // torch.save writes a zip archive whose first member is the pickle. Before version 1.6 it wrote the pickle alone.
  const bool is_zip = bytes.starts_with("PK\3\4");
  const bool is_pickle = bytes.size() > 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
  if (is_pickle || (is_zip && bytes.substr(0, 512).find("data.pkl") != std::string_view::npos)) {
    throw Error(
        "this is a pickle, as PyTorch's torch.save writes, which only Python can read; load it there and save it with "
        "safetensors.torch.save_file");
  }
  if (is_zip) throw Error("this is a zip archive such as .npz; unzip it first");
}

Array decode_elements(const StoredTensor& tensor, const FileBytes& file, std::size_t begin, std::size_t end) {
  const ElementDecoder decoder = decoder_for(tensor);
  const auto needed = static_cast<std::size_t>(checked_byte_size(tensor.shape, u8)) * decoder.stored_bytes;
  if (needed != end - begin) {
    throw Error("the data is {}: shape {} takes {} bytes, but there are {}",
                needed > end - begin ? "truncated" : "too long", tensor.shape, needed, end - begin);
  }
  if (tensor.foreign == ForeignType::none && !tensor.big_endian && begin % decoder.stored_bytes == 0) {
    return Storage::wrap({.data = file.data + begin, .dtype = tensor.dtype, .shape = tensor.shape}, file.owner);
  }
  const Array array = Array::empty(tensor.shape, decoder.dtype);
  const DefaultFloatMode float_mode;
  decoder.copy(file.data + begin, tensor.big_endian, array);
  return array;
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof number));
  return number;
}

std::string to_little_endian(std::uint64_t number, int bytes) {
  return {reinterpret_cast<const char*>(&number), static_cast<std::size_t>(bytes)};
}

std::string_view bytes_of(const Array& array) {
  return {reinterpret_cast<const char*>(array.raw_data()),
          static_cast<std::size_t>(array.size() * size_of(array.dtype()))};
}

}  // namespace tilery::detail
