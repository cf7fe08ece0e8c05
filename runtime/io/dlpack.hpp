#pragma once

#include "../array/array.hpp"

struct DLManagedTensor;

namespace tilery {

/// An array on the memory of a CPU tensor, which it takes over: the deleter runs when the last copy of the array dies.
/// If this throws, the tensor is still the caller's.
[[nodiscard]] Array from_dlpack(DLManagedTensor* tensor);

/// A tensor that shares the array's memory and keeps it alive until its deleter is called. A `DLManagedTensor` cannot
/// be marked read-only, so a read-only array is copied.
[[nodiscard]] DLManagedTensor* to_dlpack(const Array& array);

}  // namespace tilery
