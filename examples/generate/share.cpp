#include "share.hpp"

#include <algorithm>
#include <numeric>
#include <string>

namespace generate {
namespace {

namespace tl = tilery;

/// `count` things from `first` on, out of `total`.
struct Part {
  std::int64_t first, count, total;
};

/// The fewest things of `width` values that are whole blocks in this weight of every layer.
std::int64_t least_to_cut(const Checkpoint& checkpoint, const std::string& weight, std::int64_t width) {
  std::int64_t values = width;
  for (const WeightSet& layer : checkpoint.layers) {
    const auto label = std::ranges::find(layer.labels, weight, &WeightSet::Label::name);
    if (layer.arrays[label - layer.labels.begin()].dtype() == tl::u8)
      values = std::lcm(values, label->format.ends_with("_k") ? 256 : 32);
  }
  return values / width;
}

Part part_of(std::int64_t total, std::int64_t unit, const std::string& things, const Team& team) {
  const std::int64_t units = total / unit;
  if (units < team.size) {
    throw tl::Error("the model's {} {} can be split over at most {} ranks, not {}", total, things, units, team.size);
  }
  const std::int64_t first = units * team.rank / team.size, end = units * (team.rank + 1) / team.size;
  return {first * unit, (end - first) * unit, total};
}

/// The dim may count heads' elements, or the bytes of their blocks.
tl::Array cut(const tl::Array& weight, int dim, Part part) {
  const std::int64_t extent = weight.shape()[dim];
  return weight.narrow(dim, extent * part.first / part.total, extent * part.count / part.total);
}

WeightSet share_of(const WeightSet& whole, Part heads, Part columns, Part words, int rank) {
  WeightSet share;
  for (std::size_t i = 0; i < whole.labels.size(); ++i) {
    const std::string& name = whole.labels[i].name;
    const std::string module = name.substr(0, name.find('.'));
    tl::Array array = whole.arrays[i];
    if (module == "attn_q" || module == "attn_k" || module == "attn_v") array = cut(array, 0, heads);
    if (module == "ffn_gate" || module == "ffn_up") array = cut(array, 0, columns);
    if (module == "output") array = cut(array, 0, words);
    if (module == "attn_output" || module == "ffn_down") {
      const bool is_bias = array.rank() == 1;
      if (is_bias && rank != 0) continue;  // The sum must hold it once.
      if (!is_bias) array = cut(array, 1, module == "ffn_down" ? columns : heads);
    }
    share.labels.push_back(whole.labels[i]);
    share.arrays.push_back(array);
  }
  return share;
}

}  // namespace

std::int64_t words_of_a_rank(const Config& config, const Team& team) {
  return (config.words + team.size - 1) / team.size;
}

Checkpoint share_of(Checkpoint whole, const Team& team) {
  if (team.size == 1) return whole;
  Config& config = whole.config;
  const std::int64_t queries_of_a_key = config.heads / config.key_heads;
  const Part heads =
      part_of(config.key_heads, least_to_cut(whole, "attn_output.weight", queries_of_a_key * config.depth),
              "heads of keys", team);
  const Part columns = part_of(config.hidden_width, least_to_cut(whole, "ffn_down.weight", 1), "FFN columns", team);
  const std::int64_t most_words = words_of_a_rank(config, team),
                     first_word = std::min(most_words * team.rank, config.words);
  const Part words{first_word, std::min(most_words, config.words - first_word), config.words};

  for (WeightSet& layer : whole.layers) layer = share_of(layer, heads, columns, words, team.rank);
  whole.head = share_of(whole.head, heads, columns, words, team.rank);
  config.key_heads = heads.count;
  config.heads = heads.count * queries_of_a_key;
  config.hidden_width = columns.count;
  return whole;
}

}  // namespace generate
