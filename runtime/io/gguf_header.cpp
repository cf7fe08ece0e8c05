#include "runtime/io/gguf_header.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "jit/support/text.hpp"
#include "runtime/io/tensor_files.hpp"

namespace tilery::detail {
namespace {

// The largest published models have a few thousand tensors, and lists of a few hundred thousand tokens.
constexpr std::uint64_t most_gguf_entries = 1 << 16;
constexpr std::uint64_t most_gguf_list_items = 1 << 24;  // In all lists together.
constexpr std::uint64_t most_gguf_text_bytes = 1 << 28;  // In all strings together.

class GgufReader {
 public:
  explicit GgufReader(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] std::size_t position() const { return position_; }

  template <class Stored>
  Stored read() {
    if constexpr (std::is_same_v<Stored, std::string>) {
      return std::string(take(spend(text_bytes_, most_gguf_text_bytes, "bytes of text")));
    } else {
      Stored number;
      std::memcpy(&number, take(sizeof number).data(), sizeof number);
      return number;
    }
  }

  /// The same, as a `GgufValue` holds it.
  template <class Stored>
  auto read_widened() {
    if constexpr (std::is_same_v<Stored, std::string>) {
      return read<std::string>();
    } else if constexpr (std::is_floating_point_v<Stored>) {
      return static_cast<double>(read<Stored>());
    } else {
      const auto number = read<Stored>();
      if (!std::in_range<std::int64_t>(number)) throw Error("the uint64 {} does not fit in i64", number);
      return static_cast<std::int64_t>(number);
    }
  }

  GgufValue read_value() {
    constexpr std::uint32_t bool_type = 7, list_type = 9;
    auto type = read<std::uint32_t>();
    if (type == bool_type) return read<std::uint8_t>() != 0;
    const bool is_list = type == list_type;
    if (is_list) type = read<std::uint32_t>();
    switch (type) {
      case 0:
      case bool_type: return read_as<std::uint8_t>(is_list);
      case 1: return read_as<std::int8_t>(is_list);
      case 2: return read_as<std::uint16_t>(is_list);
      case 3: return read_as<std::int16_t>(is_list);
      case 4: return read_as<std::uint32_t>(is_list);
      case 5: return read_as<std::int32_t>(is_list);
      case 6: return read_as<float>(is_list);
      case 8: return read_as<std::string>(is_list);
      case list_type: throw Error("it is a list of lists, which Tilery cannot read");
      case 10: return read_as<std::uint64_t>(is_list);
      case 11: return read_as<std::int64_t>(is_list);
      case 12: return read_as<double>(is_list);
      default: throw Error("its value has the unknown type {}", type);
    }
  }

  /// Reads a count, and adds it to a total that has a limit.
  std::uint64_t spend(std::uint64_t& total, std::uint64_t limit, std::string_view what) {
    const auto count = read<std::uint64_t>();
    if (count > limit - total) throw Error("{} {} take the file past its limit of {}", count, what, limit);
    total += count;
    return count;
  }

 private:
  void require_left(std::uint64_t count) const {
    if (count <= bytes_.size() - position_) return;
    throw Error("the file is truncated: {} bytes should follow offset {}, but it has {} in all", count, position_,
                bytes_.size());
  }

  std::string_view take(std::uint64_t count) {
    require_left(count);
    return bytes_.substr(std::exchange(position_, position_ + count), count);
  }

  template <class Stored>
  GgufValue read_as(bool is_list) {
    if (!is_list) return read_widened<Stored>();
    const std::uint64_t count = spend(list_items_, most_gguf_list_items, "list items");
    require_left(count * std::min(sizeof(Stored), sizeof(std::uint64_t)));  // A string has at least its length.
    std::vector<decltype(read_widened<Stored>())> items(count);
    for (auto& item : items) item = read_widened<Stored>();
    return items;
  }

  std::string_view bytes_;
  std::size_t position_ = 0;
  std::uint64_t list_items_ = 0, text_bytes_ = 0;
};

void read_gguf_entry(GgufReader& reader, GgufEntry& entry) {
  const auto rank = reader.read<std::uint32_t>();
  if (std::cmp_greater(rank, max_rank)) throw Error("it has rank {}, but the limit is {}", rank, max_rank);
  entry.shape.resize(rank);
  std::generate(entry.shape.rbegin(), entry.shape.rend(), [&] { return reader.read_widened<std::uint64_t>(); });
  entry.type = reader.read<std::uint32_t>();
  entry.offset = reader.read<std::uint64_t>();
}

}  // namespace

GgufHeader parse_gguf_header(std::string_view bytes) {
  if (!bytes.starts_with("GGUF")) {
    refuse_other_formats(bytes);
    throw Error("not a GGUF file: it starts with {}", in_quotes(bytes.substr(0, 4)));
  }
  GgufReader reader(bytes);
  const auto version = static_cast<std::uint32_t>(reader.read<std::uint64_t>() >> 32);
  if (version == 2 << 24 || version == 3 << 24) throw Error("the file is big-endian, which Tilery cannot read");
  if (version != 2 && version != 3) throw Error("the file has GGUF version {}, not 2 or 3", version);
  std::uint64_t tensors = 0, keys = 0;
  reader.spend(tensors, most_gguf_entries, "tensors");
  reader.spend(keys, most_gguf_entries, "keys");
  const auto read_name = [&](std::string_view what, std::uint64_t number) {
    return naming_errors(message("the name of {} {}", what, number), [&] { return reader.read<std::string>(); });
  };

  GgufHeader header;
  for (std::uint64_t number = 0; number < keys; ++number) {
    const std::string key = read_name("key", number);
    naming_errors("key " + in_quotes(key), [&] {
      if (!header.metadata.emplace(key, reader.read_value()).second) throw Error("it appears twice");
    });
  }
  for (std::uint64_t number = 0; number < tensors; ++number) {
    GgufEntry& entry = header.entries.emplace_back(GgufEntry{read_name("tensor", number)});
    naming_errors("tensor " + in_quotes(entry.name), [&] { read_gguf_entry(reader, entry); });
  }
  header.bytes = reader.position();
  return header;
}

}  // namespace tilery::detail
