#pragma once

#include <cstdint>

#include "checkpoint.hpp"
#include "team.hpp"

namespace generate {

/// The most words whose logits one rank computes. Only the last ranks have fewer.
[[nodiscard]] std::int64_t words_of_a_rank(const Config& config, const Team& team);

/// One rank's heads, FFN columns and rows of the output matrix, as views of the weights. Its `config` counts only those
/// heads and columns. What `attn_output` and `ffn_down` give is then a term of a sum over the ranks.
[[nodiscard]] Checkpoint share_of(Checkpoint whole, const Team& team);

}  // namespace generate
