// The library's one compiled copy of the DSL's definitions. See dsl/impl/linkage.hpp.
#define TILERY_INLINE
#include "dsl/impl/primitives.hpp"
