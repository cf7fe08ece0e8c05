#include "runtime/io/dlpack.hpp"

#include <dlpack/dlpack.h>

#include <cstring>

#include "jit/support/text.hpp"
#include "runtime/array/storage.hpp"

namespace tilery {
namespace {

/// `kDLBool`, which DLPack 0.6 does not name yet.
constexpr std::uint8_t dlpack_bool_code = 6;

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

DType dtype_of_dlpack(DLDataType type) {
  for (const DType dtype : detail::all_dtypes) {
    const DLDataType known = dlpack_type_of(dtype);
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

struct DlpackImport {
  DLManagedTensor* tensor = nullptr;
  ~DlpackImport() {
    if (tensor != nullptr && tensor->deleter != nullptr) tensor->deleter(tensor);
  }
};

struct DlpackExport {
  Array array;
  std::vector<std::int64_t> shape = array.shape();
  std::vector<std::int64_t> strides = array.strides();
  DLManagedTensor managed{};
};

}  // namespace

Array from_dlpack(DLManagedTensor* tensor) {
  return detail::naming_errors("from_dlpack", [&] {
    if (tensor == nullptr) throw Error("the tensor is null");
    const auto owner = std::make_shared<DlpackImport>();
    const Array array = detail::Storage::wrap(layout_of_dlpack(tensor->dl_tensor), owner);
    owner->tensor = tensor;  // Only now, so that a refused tensor stays the caller's.
    return array;
  });
}

DLManagedTensor* to_dlpack(const Array& array) {
  auto* exported = new DlpackExport{array.is_read_only() ? array.to(array.dtype()) : array};
  exported->managed = {.dl_tensor = {.data = exported->array.raw_data(),
                                     .device = {kDLCPU, 0},
                                     .ndim = array.rank(),
                                     .dtype = dlpack_type_of(array.dtype()),
                                     .shape = exported->shape.data(),
                                     .strides = exported->strides.data(),
                                     .byte_offset = 0},
                       .manager_ctx = exported,
                       .deleter = [](DLManagedTensor* self) { delete static_cast<DlpackExport*>(self->manager_ctx); }};
  return &exported->managed;
}

}  // namespace tilery
