#include "runtime/io/dlpack.hpp"

#include <algorithm>
#include <cstring>

#include "jit/support/text.hpp"
#include "runtime/array/storage.hpp"
#include "runtime/io/dlpack_structs.hpp"

namespace tilery {
namespace {

/// `kDLBool`, which DLPack 0.6 does not name yet.
constexpr std::uint8_t dlpack_bool_code = 6;
/// Minor versions only add values to the enums.
constexpr DLPackVersion dlpack_version = {1, 0};

DType dtype_of_dlpack(DLDataType type) {
  for (const DType dtype : detail::all_dtypes) {
    const DLDataType known = detail::dlpack_type_of(dtype);
    if (known.code == type.code && known.bits == type.bits && known.lanes == type.lanes) return dtype;
  }
  throw Error("the type with code {}, {} bits and {} lanes is none of {}; convert the tensor first", type.code,
              type.bits, type.lanes, std::vector(detail::all_dtypes.begin(), detail::all_dtypes.end()));
}

detail::ArrayLayout layout_of_dlpack(const DLTensor& tensor) {
  // Copied out as a number, since a newer producer may use a value that this header's enum cannot hold.
  int device = 0;
  static_assert(sizeof device == sizeof tensor.device.device_type);
  std::memcpy(&device, &tensor.device.device_type, sizeof device);
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
    throw Error("the tensor is on device type {}; copy it to the CPU first", device);
  }
  if (tensor.ndim < 0 || tensor.ndim > max_rank) throw Error("rank {} is not in 0 to {}", tensor.ndim, max_rank);
  if (tensor.ndim > 0 && tensor.shape == nullptr) throw Error("the tensor has rank {} but no shape", tensor.ndim);
  detail::ArrayLayout layout{.dtype = dtype_of_dlpack(tensor.dtype)};
  if (tensor.data != nullptr) layout.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  layout.shape.assign(tensor.shape, tensor.shape + tensor.ndim);
  if (tensor.strides != nullptr) layout.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  return layout;
}

template <class Managed>
struct DlpackImport {
  Managed* tensor = nullptr;
  ~DlpackImport() {
    if (tensor != nullptr && tensor->deleter != nullptr) tensor->deleter(tensor);
  }
};

template <class Managed>
Array import_dlpack(Managed* tensor) {
  return detail::naming_errors("from_dlpack", [&] {
    if (tensor == nullptr) throw Error("the tensor is null");
    const auto owner = std::make_shared<DlpackImport<Managed>>();
    const Array array = detail::Storage::wrap(detail::layout_of_managed(*tensor), owner);
    owner->tensor = tensor;  // Only now, so that a refused tensor stays the caller's.
    return array;
  });
}

bool runs_backwards(const Array& array) {
  for (int dim = 0; dim < array.rank(); ++dim) {
    if (array.strides()[dim] < 0 && array.shape()[dim] > 1) return true;
  }
  return false;
}

template <class Managed>
struct DlpackExport {
  Array array;
  std::vector<std::int64_t> shape = array.shape();
  std::vector<std::int64_t> strides = array.strides();
  Managed managed{};
};

template <class Managed>
Managed* export_dlpack(const Array& array) {
  auto* exported = new DlpackExport<Managed>{array};
  // A dim of one element may still have a negative stride, which is never used.
  std::ranges::replace_if(
      exported->strides, [](std::int64_t stride) { return stride < 0; }, 1);
  Managed& managed = exported->managed;
  managed.dl_tensor = {.data = array.raw_data(),
                       .device = {kDLCPU, 0},
                       .ndim = array.rank(),
                       .dtype = detail::dlpack_type_of(array.dtype()),
                       .shape = exported->shape.data(),
                       .strides = exported->strides.data(),
                       .byte_offset = 0};
  managed.manager_ctx = exported;
  managed.deleter = [](Managed* self) { delete static_cast<DlpackExport<Managed>*>(self->manager_ctx); };
  return &managed;
}

}  // namespace

namespace detail {

DLDataType dlpack_type_of(DType dtype) {
  const auto with_code = [&](std::uint8_t code) {
    return DLDataType{code, static_cast<std::uint8_t>(size_of(dtype) * 8), 1};
  };
  switch (dtype) {
    case bf16: return with_code(kDLBfloat);
    case u8: return with_code(kDLUInt);
    case boolean: return with_code(dlpack_bool_code);
    default: return with_code(is_float(dtype) ? kDLFloat : kDLInt);
  }
}

ArrayLayout layout_of_managed(const DLManagedTensor& tensor) { return layout_of_dlpack(tensor.dl_tensor); }

ArrayLayout layout_of_managed(const DLManagedTensorVersioned& tensor) {
  if (tensor.version.major != dlpack_version.major) {
    throw Error("the tensor has DLPack version {}.{}, but Tilery reads version {}", tensor.version.major,
                tensor.version.minor, dlpack_version.major);
  }
  ArrayLayout layout = layout_of_dlpack(tensor.dl_tensor);
  layout.read_only = (tensor.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  return layout;
}

}  // namespace detail

Array from_dlpack(DLManagedTensor* tensor) { return import_dlpack(tensor); }
Array from_dlpack_versioned(DLManagedTensorVersioned* tensor) { return import_dlpack(tensor); }

DLManagedTensor* to_dlpack(const Array& array) {
  const bool copies = array.is_read_only() || runs_backwards(array);
  return export_dlpack<DLManagedTensor>(copies ? array.to(array.dtype()) : array);
}

DLManagedTensorVersioned* to_dlpack_versioned(const Array& array) {
  const bool copies = runs_backwards(array);
  auto* tensor = export_dlpack<DLManagedTensorVersioned>(copies ? array.to(array.dtype()) : array);
  tensor->version = dlpack_version;
  if (copies) {
    tensor->flags = DLPACK_FLAG_BITMASK_IS_COPIED;
  } else if (array.is_read_only()) {
    tensor->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  }
  return tensor;
}

}  // namespace tilery
