// Defines all that ../library.hpp declares. See ../../impl/linkage.hpp.
#pragma once

#include "attention.hpp"
#include "convolution.hpp"
#include "ffn.hpp"
#include "grouped_matmul.hpp"
#include "moe.hpp"
