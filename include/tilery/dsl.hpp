// Authoring alone. It needs no library.
#pragma once

#include "dsl/impl/primitives.hpp"
#include "dsl/ops/impl/library.hpp"
#include "dsl/ops/library.hpp"
#include "dsl/primitives.hpp"
#include "dsl/version.hpp"
