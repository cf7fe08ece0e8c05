#include "runtime/io/gguf.hpp"

#include <algorithm>
#include <optional>
#include <string_view>

#include "dsl/quantized.hpp"
#include "jit/support/text.hpp"
#include "runtime/array/storage.hpp"
#include "runtime/io/gguf_header.hpp"
#include "runtime/io/tensor_files.hpp"

namespace tilery::detail {

struct GgufContents {
  std::string name;
  std::map<std::string, GgufValue> metadata;
  /// A tensor that cannot be read has its format and shape alone.
  std::map<std::string, GgufTensor> tensors{};
};

namespace {

/// By ggml's numbers, some of which are no longer in use.
std::string gguf_type_name(std::uint32_t type) {
  constexpr std::string_view names[] = {"f32",     "f16",    "q4_0",    "q4_1",  "",       "",      "q5_0",  "q5_1",
                                        "q8_0",    "q8_1",   "q2_k",    "q3_k",  "q4_k",   "q5_k",  "q6_k",  "q8_k",
                                        "iq2_xxs", "iq2_xs", "iq3_xxs", "iq1_s", "iq4_nl", "iq3_s", "iq2_s", "iq4_xs",
                                        "i8",      "i16",    "i32",     "i64",   "f64",    "iq1_m", "bf16"};
  return type < std::size(names) && !names[type].empty() ? std::string(names[type]) : message("number {}", type);
}

/// Of the array that holds a format, if Tilery has the format.
std::optional<DType> gguf_dtype(std::string_view format) {
  if (find_block_size(format) != nullptr) return u8;
  for (const DType dtype : {f32, f16, bf16, i8, i32, i64}) {
    if (name_of(dtype) == format) return dtype;
  }
  return std::nullopt;
}

std::uint64_t gguf_alignment(const std::map<std::string, GgufValue>& metadata) {
  const auto found = metadata.find("general.alignment");
  if (found == metadata.end()) return 32;
  const auto* alignment = std::get_if<std::int64_t>(&found->second);
  if (alignment == nullptr || *alignment <= 0) throw Error(R"(key "general.alignment": it must be a positive integer)");
  return *alignment;
}

std::vector<std::int64_t> stored_gguf_shape(const GgufTensor& tensor) {
  std::vector<std::int64_t> shape = tensor.shape;
  const BlockSize* block = find_block_size(tensor.format);
  if (block == nullptr) return shape;
  if (checked_byte_size(shape, u8) % block->values != 0 || shape.back() % block->values != 0) {
    throw Error("the rows of its shape {} are not whole {} blocks of {}", shape, tensor.format, block->values);
  }
  shape.back() = shape.back() / block->values * block->bytes;
  return shape;
}

/// Cuts the tensors out of the data, in the order of their offsets.
class GgufData {
 public:
  GgufData(const FileBytes& file, const GgufHeader& header)
      : file_(file),
        alignment_(gguf_alignment(header.metadata)),
        start_(std::min<std::uint64_t>((header.bytes + alignment_ - 1) / alignment_ * alignment_, file.size)) {}

  GgufTensor take(const GgufEntry& entry) {
    GgufTensor tensor{.array = {}, .format = gguf_type_name(entry.type), .shape = entry.shape};
    const std::optional<DType> dtype = gguf_dtype(tensor.format);
    const StoredTensor stored{.dtype = dtype.value_or(u8), .shape = stored_gguf_shape(tensor)};
    claim(entry.offset, dtype ? checked_byte_size(stored.shape, *dtype) : 0);
    if (!dtype) return tensor;
    tensor.array = decode_elements(stored, file_, start_ + entry.offset, start_ + end_);
    Storage::of(tensor.array).read_only = true;
    return tensor;
  }

 private:
  void claim(std::uint64_t offset, std::uint64_t bytes) {
    const std::uint64_t size = file_.size - start_;
    if (offset % alignment_ != 0) throw Error("its offset {} is no multiple of the alignment {}", offset, alignment_);
    if (offset < end_) throw Error("it starts at offset {}, within another tensor, which ends at {}", offset, end_);
    if (offset > size || bytes > size - offset) {
      throw Error("the file is truncated: {} bytes should follow offset {} of the data, which has {}", bytes, offset,
                  size);
    }
    end_ = offset + bytes;
  }

  const FileBytes& file_;
  std::uint64_t alignment_, start_, end_ = 0;
};

}  // namespace

GgufFile decode_gguf(const FileBytes& file, const std::string& name) {
  GgufHeader header = parse_gguf_header(file.text());
  GgufData data(file, header);
  GgufContents contents{name, std::move(header.metadata)};
  std::ranges::stable_sort(header.entries, {}, &GgufEntry::offset);
  for (const GgufEntry& entry : header.entries) {
    naming_errors("tensor " + in_quotes(entry.name), [&] {
      if (!contents.tensors.emplace(entry.name, data.take(entry)).second) throw Error("it appears twice");
    });
  }
  return GgufFile(std::make_shared<const GgufContents>(std::move(contents)));
}

}  // namespace tilery::detail

namespace tilery {

const std::map<std::string, GgufValue>& GgufFile::metadata() const { return contents_->metadata; }

std::vector<std::string> GgufFile::tensor_names() const {
  std::vector<std::string> names;
  names.reserve(contents_->tensors.size());
  for (const auto& entry : contents_->tensors) names.push_back(entry.first);
  return names;
}

GgufTensor GgufFile::tensor(const std::string& name) const {
  const auto found = contents_->tensors.find(name);
  if (found == contents_->tensors.end()) {
    throw Error("{}: there is no tensor {}", contents_->name, detail::in_quotes(name));
  }
  if (!detail::gguf_dtype(found->second.format)) {
    throw Error("{}: tensor {} has the type {}, which Tilery cannot read", contents_->name, detail::in_quotes(name),
                found->second.format);
  }
  return found->second;
}

GgufFile load_gguf(const std::string& path) {
  using detail::FileBytes;
  return detail::naming_errors(
      path, [&] { return detail::decode_gguf(FileBytes::read(path, FileBytes::Access::read_only), path); });
}

}  // namespace tilery
