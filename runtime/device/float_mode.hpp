#pragma once

#include "jit/support/float_mode.hpp"
