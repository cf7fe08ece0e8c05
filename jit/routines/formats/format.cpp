#include "jit/routines/formats/format.hpp"

#include <iterator>

#include "jit/routines/formats/parts.hpp"

namespace tilery::detail {

const BlockFormat& block_format(std::string_view name) {
  using namespace formats;
  static constexpr const BlockFormat* all[] = {&q8_0, &q4_0, &q4_1, &q5_0, &q5_1, &q4_k, &q5_k, &q6_k};
  static_assert(std::size(all) == std::size(block_sizes));
  for (const BlockFormat* format : all) {
    if (format->size.name == name) return *format;
  }
  throw Error("internal error: the format {} has no description", name);
}

}  // namespace tilery::detail
