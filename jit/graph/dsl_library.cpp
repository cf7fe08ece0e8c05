// The library's one compiled copy of the op library. See dsl/impl/linkage.hpp.
#define TILERY_INLINE
#include "dsl/ops/impl/library.hpp"
