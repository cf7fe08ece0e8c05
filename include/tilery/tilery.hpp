// All of Tilery: authoring, running and files. Link with `tilery::tilery`.
#pragma once

#include "dsl/ops/library.hpp"
#include "dsl/primitives.hpp"
#include "dsl/version.hpp"
#include "runtime/array/array.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/stream.hpp"
#include "runtime/io/dlpack.hpp"
#include "runtime/io/gguf.hpp"
#include "runtime/io/npy.hpp"
#include "runtime/io/safetensors.hpp"
#include "runtime/kernel/kernel.hpp"
#include "runtime/options/options.hpp"
#include "runtime/profile/profiler.hpp"
#include "runtime/tune/autotune.hpp"
