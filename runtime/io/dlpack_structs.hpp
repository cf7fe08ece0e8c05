// DLPack's structs, with those parts of version 1.0 that an older header, such as Debian 12's, lacks.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>

#include "runtime/array/array.hpp"

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY (1UL << 0UL)
#define DLPACK_FLAG_BITMASK_IS_COPIED (1UL << 1UL)

struct DLPackVersion {
  std::uint32_t major;
  std::uint32_t minor;
};

struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace tilery::detail {

[[nodiscard]] DLDataType dlpack_type_of(DType dtype);

/// Where a tensor's elements lie, for a caller that keeps them alive. Throws as `from_dlpack` does.
[[nodiscard]] ArrayLayout layout_of_managed(const DLManagedTensor& tensor);
[[nodiscard]] ArrayLayout layout_of_managed(const DLManagedTensorVersioned& tensor);

}  // namespace tilery::detail
