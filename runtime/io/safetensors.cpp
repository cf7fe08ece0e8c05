#include "runtime/io/safetensors.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <tuple>

#include "jit/support/text.hpp"
#include "runtime/io/dtype_names.hpp"
#include "runtime/io/json.hpp"
#include "runtime/io/tensor_files.hpp"

namespace tilery::detail {
namespace {

constexpr int header_length_bytes = 8;
/// The limit of the format's own library.
constexpr std::size_t max_safetensors_header_bytes = 100'000'000;
constexpr std::string_view metadata_key = "__metadata__";

struct TensorEntry {
  std::string name;
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::size_t begin;  ///< From the end of the header.
  std::size_t end;
};

std::string tensor_subject(std::string_view name) { return "tensor " + in_quotes(name); }

/// Nothing if the dtype is unknown. The format keeps gaining dtypes, so that is no sign of damage.
std::optional<StoredTensor> stored_tensor_of(const TensorEntry& entry) {
  constexpr std::pair<std::string_view, ForeignType> foreign_types[] = {
      {"F64", ForeignType::f64},        {"I16", ForeignType::i16}, {"U16", ForeignType::u16},
      {"U32", ForeignType::u32},        {"U64", ForeignType::u64}, {"F8_E4M3", ForeignType::f8_e4m3},
      {"F8_E5M2", ForeignType::f8_e5m2}};
  for (const auto& [name, foreign] : foreign_types) {
    if (name == entry.dtype) return StoredTensor{.foreign = foreign, .shape = entry.shape};
  }
  try {
    return StoredTensor{.dtype = parse_dtype_name(entry.dtype), .shape = entry.shape};
  } catch (const Error&) {
    return std::nullopt;
  }
}

TensorEntry parse_tensor_entry(const std::string& name, const nlohmann::json& entry) {
  const auto member = [&](std::string_view key) -> const nlohmann::json& {
    return json_member(entry, key, "its entry");
  };
  const std::vector<std::int64_t> offsets = json_integers(member("data_offsets"), "data_offsets");
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0]) {
    throw Error("data_offsets must be [begin, end] with 0 <= begin <= end");
  }
  return {name, json_string(member("dtype"), "dtype"), json_integers(member("shape"), "shape"),
          static_cast<std::size_t>(offsets[0]), static_cast<std::size_t>(offsets[1])};
}

std::string_view find_safetensors_header(std::string_view bytes) {
  // A header's length may look like the start of another format, but its upper bytes are zero and a brace follows.
  if (bytes.size() > header_length_bytes && bytes.substr(4, 5) != std::string_view("\0\0\0\0{", 5)) {
    refuse_other_formats(bytes);
  }
  if (bytes.size() < header_length_bytes) throw Error("the file is truncated: it has only {} bytes", bytes.size());
  const std::uint64_t length = from_little_endian(bytes.substr(0, header_length_bytes));
  if (length > max_safetensors_header_bytes) {
    throw Error("not a safetensors file: its header would have {} bytes, but the limit is {}", length,
                max_safetensors_header_bytes);
  }
  const std::string_view header = bytes.substr(header_length_bytes, length);
  if (header.size() < length) throw Error("the file is truncated: it ends within its header of {} bytes", length);
  return header;
}

std::vector<TensorEntry> parse_tensor_entries(std::string_view header_text) {
  const nlohmann::json header = naming_errors("the header", [&] { return parse_json(header_text); });
  std::vector<TensorEntry> entries;
  for (const auto& member : json_object(header, "the header").items()) {
    if (member.key() == metadata_key) continue;
    entries.push_back(
        naming_errors(tensor_subject(member.key()), [&] { return parse_tensor_entry(member.key(), member.value()); }));
  }
  std::sort(entries.begin(), entries.end(), [](const TensorEntry& a, const TensorEntry& b) {
    return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
  });
  return entries;
}

/// The tensors, in order, must tile the data exactly.
void check_coverage(const std::vector<TensorEntry>& entries, std::size_t data_bytes) {
  std::size_t covered = 0;
  for (const TensorEntry& entry : entries) {
    if (entry.begin != covered) {
      throw Error("{} starts at offset {}, not {}, and so {}", tensor_subject(entry.name), entry.begin, covered,
                  entry.begin < covered ? "overlaps another" : "leaves a gap");
    }
    if (entry.end > data_bytes) {
      throw Error("the file is truncated: {} ends at offset {}, but the data has {} bytes", tensor_subject(entry.name),
                  entry.end, data_bytes);
    }
    covered = entry.end;
  }
  if (covered != data_bytes) throw Error("{} bytes follow the last tensor", data_bytes - covered);
}

using NamedArrays = std::vector<std::pair<std::string, Array>>;

std::string json_key_for(const std::string& name) {
  if (name == metadata_key) throw Error("the format reserves the name {}", metadata_key);
  try {
    return nlohmann::json(name).dump();
  } catch (const nlohmann::json::exception&) {
    throw Error("the name {} is not valid UTF-8", in_quotes(name));
  }
}

std::string safetensors_header_for(const NamedArrays& arrays) {
  std::string text = "{";
  std::size_t offset = 0;
  for (const auto& [name, array] : arrays) {
    const std::size_t end = offset + bytes_of(array).size();
    text += message(R"({}{}:{"dtype":"{}","shape":{},"data_offsets":[{},{}]})", text.size() > 1 ? "," : "",
                    json_key_for(name), ascii_upper(name_of(array.dtype())), array.shape(), offset, end);
    offset = end;
  }
  text += '}';
  // The format asks for 8. With 64, a mapped tensor of whole cache lines starts on one.
  text.append(-(header_length_bytes + text.size()) % 64, ' ');
  if (text.size() > max_safetensors_header_bytes) {
    throw Error("the header would have {} bytes, but the limit is {}", text.size(), max_safetensors_header_bytes);
  }
  return to_little_endian(text.size(), header_length_bytes) + text;
}

void write_safetensors(const std::string& path, const std::map<std::string, Array>& arrays) {
  // The format allows no gaps, so only putting the widest dtypes first keeps each tensor aligned.
  NamedArrays ordered;
  for (const int element_bytes : {8, 4, 2, 1}) {
    for (const auto& [name, array] : arrays) {
      if (size_of(array.dtype()) == element_bytes) ordered.emplace_back(name, array.contiguous());
    }
  }
  const std::string header = safetensors_header_for(ordered);
  std::vector<std::string_view> pieces = {header};
  for (const auto& [name, array] : ordered) pieces.push_back(bytes_of(array));
  write_file_atomically(path, pieces);
}

}  // namespace

TensorFile decode_safetensors(const FileBytes& file) {
  const std::string_view header = find_safetensors_header(file.text());
  const std::size_t data_start = header_length_bytes + header.size();
  const std::vector<TensorEntry> entries = parse_tensor_entries(header);
  check_coverage(entries, file.size - data_start);
  TensorFile tensors;
  for (const TensorEntry& entry : entries) {
    const std::string subject = tensor_subject(entry.name);
    if (const std::optional<StoredTensor> stored = stored_tensor_of(entry)) {
      tensors.arrays.emplace(entry.name, naming_errors(subject, [&] {
                               return decode_elements(*stored, file, data_start + entry.begin, data_start + entry.end);
                             }));
    } else {
      tensors.unreadable[entry.name] =
          message("{} has the dtype {}, which Tilery cannot read", subject, in_quotes(entry.dtype));
    }
  }
  return tensors;
}

TensorFile read_safetensors(const std::string& path) {
  TensorFile tensors = naming_errors(path, [&] { return decode_safetensors(FileBytes::read(path)); });
  for (auto& [name, fault] : tensors.unreadable) fault = message("{}: {}", path, fault);
  return tensors;
}

}  // namespace tilery::detail

namespace tilery {

void save_safetensors(const std::string& path, const std::map<std::string, Array>& arrays) {
  detail::naming_errors(path, [&] { detail::write_safetensors(path, arrays); });
}

}  // namespace tilery
