#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "jit/support/text.hpp"

namespace tilery::detail {

/// The names of a program's tensors, or of its integers. One is visible from its definition to the end of its block.
template <class Meaning>
class Names {
 public:
  void define(const std::string& name, const Meaning& meaning) {
    if (!meanings_.emplace(name, meaning).second) throw Error("the name {} is defined twice", in_quotes(name));
    order_.push_back(name);
  }

  [[nodiscard]] const Meaning* find(std::string_view name) const {
    const auto found = meanings_.find(std::string(name));
    return found == meanings_.end() ? nullptr : &found->second;
  }

  void open_block() { block_starts_.push_back(order_.size()); }

  void close_block() {
    for (; order_.size() > block_starts_.back(); order_.pop_back()) meanings_.erase(order_.back());
    block_starts_.pop_back();
  }

 private:
  std::unordered_map<std::string, Meaning> meanings_;
  std::vector<std::string> order_;
  std::vector<std::size_t> block_starts_;
};

}  // namespace tilery::detail
