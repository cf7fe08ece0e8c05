#pragma once

#include "jit/support/memory_pool.hpp"
