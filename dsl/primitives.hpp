// Declares the language: integers, tensors, control flow, hints and the primitive ops.
#pragma once

#include "control.hpp"
#include "elementwise.hpp"
#include "hints.hpp"
#include "indexing.hpp"
#include "matmul.hpp"
#include "probe.hpp"
#include "quantized.hpp"
#include "reductions.hpp"
#include "shapes.hpp"
