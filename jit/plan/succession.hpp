#pragma once

#include <map>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// The parts of a super kernel run in any order that their dependences allow, so the order of the text does not tell
/// which buffers can share a place. This finds chains of buffers in which the users of each already wait for all users
/// of the one before, and moves its allocation behind those too. Gives each later buffer with the first of its chain.
[[nodiscard]] std::map<BufferId, BufferId> chain_buffers(Plan& plan);

}  // namespace tilery::detail
