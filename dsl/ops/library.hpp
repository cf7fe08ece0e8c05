// Declares the op library. kernels/ holds each op as a tile kernel; impl/ checks the arguments and calls it.
#pragma once

#include "attention.hpp"
#include "convolution.hpp"
#include "ffn.hpp"
#include "moe.hpp"
