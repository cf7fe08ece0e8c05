#include "runtime/io/tensor_files.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "dsl/error.hpp"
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
