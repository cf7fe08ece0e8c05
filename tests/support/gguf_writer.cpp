#include "tests/support/gguf_writer.hpp"

#include <variant>

#include "runtime/io/tensor_files.hpp"

namespace {

std::string encoded(bool flag) { return little_endian(flag); }
std::string encoded(std::int64_t number) { return little_endian(number); }
std::string encoded(double number) { return little_endian(number); }
std::string encoded(const std::string& text) { return little_endian(text.size()) + text; }

template <class Item>
std::string encoded(const std::vector<Item>& items) {
  std::string bytes = little_endian(items.size());
  for (const Item& item : items) bytes += encoded(item);
  return bytes;
}

std::string with_type(const tilery::GgufValue& value) {
  constexpr std::uint32_t list = 9, types[] = {7, 11, 12, 8, 11, 12, 8};
  return (value.index() > 3 ? little_endian(list) : "") + little_endian(types[value.index()]) +
         std::visit([](const auto& held) { return encoded(held); }, value);
}

}  // namespace

void GgufWriter::add(const std::string& name, const tilery::Array& array) {
  const std::map<tilery::DType, std::uint32_t> types = {
      {tilery::f32, 0}, {tilery::f16, 1}, {tilery::u8, 8}, {tilery::bf16, 30}};
  Tensor& tensor =
      tensors[name] = {types.at(array.dtype()), array.shape(), std::string(tilery::detail::bytes_of(array))};
  if (array.dtype() == tilery::u8) tensor.shape.back() = tensor.shape.back() / 34 * 32;
}

std::string GgufWriter::bytes() const {
  const auto pad = [&](std::string& bytes) { bytes.append((alignment - bytes.size() % alignment) % alignment, '\0'); };
  std::string header = "GGUF" + little_endian(version) + little_endian(tensors.size()) +
                       little_endian(metadata.size() + raw_metadata.size());
  for (const auto& [key, value] : metadata) header += encoded(key) + with_type(value);
  for (const auto& [key, value] : raw_metadata) header += encoded(key) + value;
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    pad(data);
    header += encoded(name) + little_endian(static_cast<std::uint32_t>(tensor.shape.size()));
    for (std::size_t dim = tensor.shape.size(); dim-- > 0;) header += encoded(tensor.shape[dim]);
    header += little_endian(tensor.type) + little_endian(std::ssize(data) + tensor.shift);
    data += tensor.data;
  }
  if (!tensors.empty()) pad(header);
  return header + data;
}
