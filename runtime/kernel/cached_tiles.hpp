#pragma once

#include <memory>

#include "runtime/kernel/cache_file.hpp"
#include "runtime/kernel/variant.hpp"

namespace tilery::detail {

/// It ignores names, source lines and tuned tiles, so that what is tuned as a saved case serves the C++ kernel too.
[[nodiscard]] TuningKey tuning_key_of(const Plan& plan);

/// `variant` compiled again with the tiles that the tuning cache has for it, or itself if there are none.
[[nodiscard]] std::shared_ptr<const Variant> with_cached_tiles(std::shared_ptr<const Variant> variant,
                                                               const Settings& settings);

}  // namespace tilery::detail
