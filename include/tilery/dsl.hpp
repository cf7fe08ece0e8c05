// Authoring alone. It needs no library.
#pragma once

#include "dsl/impl/primitives.hpp"
#include "dsl/primitives.hpp"
