#pragma once

#include "../array/array.hpp"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace tilery {

/// An array on the memory of a CPU tensor, which it takes over: the deleter runs when the last copy of the array dies.
/// If this throws, the tensor is still the caller's.
[[nodiscard]] Array from_dlpack(DLManagedTensor* tensor);

/// The same for the struct of DLPack 1. The array is read-only if the tensor is.
[[nodiscard]] Array from_dlpack_versioned(DLManagedTensorVersioned* tensor);

/// A tensor that shares the array's memory and keeps it alive until its deleter is called. An array that runs backwards
/// along a dim is copied, since PyTorch aborts on a negative stride. So is a read-only one, which this struct cannot
/// mark.
[[nodiscard]] DLManagedTensor* to_dlpack(const Array& array);

/// The same for the struct of DLPack 1, which shares a read-only array too. Its flags tell of that, and of a copy.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Array& array);

}  // namespace tilery
