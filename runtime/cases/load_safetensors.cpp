// Not with the rest of runtime/io/safetensors.hpp, since it warns, and the log is on a floor above that folder.
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "jit/support/text.hpp"
#include "runtime/io/json.hpp"
#include "runtime/io/safetensors.hpp"
#include "runtime/io/tensor_files.hpp"
#include "runtime/options/log.hpp"

namespace tilery::detail {
namespace {

/// For each file that an index names, the tensors to take from it.
std::map<std::string, std::vector<std::string>> read_shard_index(const std::string& path) {
  const nlohmann::json index = parse_json(FileBytes::read(path).text());
  std::map<std::string, std::vector<std::string>> shards;
  for (const auto& entry : json_object(json_member(index, "weight_map", "the index"), "weight_map").items()) {
    const std::string subject = "the file of tensor " + in_quotes(entry.key());
    const std::string& file = json_string(entry.value(), subject);
    if (file.starts_with('/') || ("/" + file).find("/../") != std::string::npos) {
      throw Error("{} is {}, which is outside the index's folder", subject, in_quotes(file));
    }
    shards[file].push_back(entry.key());
  }
  return shards;
}

TensorFile read_shards(const std::string& index_path) {
  TensorFile all;
  for (const auto& [file, names] : read_shard_index(index_path)) {
    TensorFile shard = read_safetensors(index_path.substr(0, index_path.rfind('/') + 1) + file);
    for (const std::string& name : names) {
      const bool moved = all.arrays.insert(shard.arrays.extract(name)).inserted ||
                         all.unreadable.insert(shard.unreadable.extract(name)).inserted;
      if (!moved) throw Error("tensor {} is not in {}, where the index puts it", in_quotes(name), in_quotes(file));
    }
  }
  return all;
}

}  // namespace
}  // namespace tilery::detail

namespace tilery {

std::map<std::string, Array> load_safetensors(const std::string& path) {
  using namespace detail;
  TensorFile tensors =
      path.ends_with(".json") ? naming_errors(path, [&] { return read_shards(path); }) : read_safetensors(path);
  for (const auto& [name, fault] : tensors.unreadable) {
    log_at(*current_settings(), LogLevel::warn, "{}, so it is left out", fault);
  }
  return std::move(tensors.arrays);
}

}  // namespace tilery
