// From Python's objects to the arguments of a call, and from its results back.
#include <nanobind/ndarray.h>

#include <cstring>

#include "python/native/binding.hpp"
#include "runtime/array/storage.hpp"
#include "runtime/io/dlpack_structs.hpp"

namespace tilery::python {
namespace {

/// The start of the table by which DLPack 1.2 shows a tensor without a call into Python.
struct ExchangeTable {
  DLPackVersion version;
  void* older_table;
  void* allocator;
  void* export_tensor;
  void* import_tensor;
  int (*view_tensor)(void* object, DLTensor* out);  ///< May be null.
};

/// Python objects that are looked up once, and never freed.
struct Known {
  nb::handle arrays = nb::module_::import_("tilery.arrays").release();
  nb::handle ndarray = nb::object(arrays.attr("ndarray")).release();
  nb::handle is_neg = PyUnicode_InternFromString("is_neg");
  nb::handle torch_tensor{};  ///< Set when PyTorch's first tensor is seen.
  decltype(ExchangeTable::view_tensor) view_torch_tensor = nullptr;
};

Known& known() {
  // A static with an initialiser would hold its lock while the import gives up the GIL.
  static Known* objects = nullptr;
  if (objects == nullptr) objects = new Known;
  return *objects;
}

std::optional<DType> dtype_of_buffer(const Py_buffer& buffer) {
  if (std::strlen(buffer.format) != 1) return std::nullopt;
  switch (buffer.format[0]) {
    case 'f': return f32;
    case 'e': return f16;
    case 'i':
    case 'l':
    case 'q': return buffer.itemsize == 8 ? i64 : i32;
    case 'b': return i8;
    case 'B': return u8;
    case '?': return boolean;
    default: return std::nullopt;
  }
}

/// The quick way into a NumPy array. What it declines goes through `__dlpack__`, which finds words for the fault.
std::optional<detail::ArrayLayout> layout_of_numpy(nb::handle object) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  const std::optional<DType> dtype = dtype_of_buffer(buffer);
  if (!dtype) return std::nullopt;
  detail::ArrayLayout layout{.data = static_cast<std::byte*>(buffer.buf),
                             .dtype = *dtype,
                             .read_only = buffer.readonly != 0,
                             .shape = {buffer.shape, buffer.shape + buffer.ndim},
                             .strides = {buffer.strides, buffer.strides + buffer.ndim}};
  for (std::int64_t& stride : layout.strides) {
    if (stride % buffer.itemsize != 0) return std::nullopt;
    stride /= buffer.itemsize;
  }
  return layout;
}

/// The same for a tensor of PyTorch.
std::optional<detail::ArrayLayout> layout_of_torch(nb::handle object) {
  // DLPack has no mark for a view whose negation is pending.
  if (known().view_torch_tensor == nullptr || object.attr(known().is_neg)().is(Py_True)) return std::nullopt;
  try {
    DLManagedTensor tensor{};
    if (known().view_torch_tensor(object.ptr(), &tensor.dl_tensor) == 0) return detail::layout_of_managed(tensor);
  } catch (const Error&) {
    return std::nullopt;
  }
  PyErr_Clear();
  return std::nullopt;
}

void meet_torch(nb::object tensor_type) {
  const nb::object api = nb::getattr(tensor_type, "__dlpack_c_exchange_api__", nb::none());
  known().torch_tensor = tensor_type.release();
  if (PyCapsule_IsValid(api.ptr(), "dlpack_exchange_api") == 0) return;
  const auto* table = static_cast<const ExchangeTable*>(PyCapsule_GetPointer(api.ptr(), "dlpack_exchange_api"));
  if (table->version.major == 1) known().view_torch_tensor = table->view_tensor;
}

detail::ArrayLayout layout_of_capsule(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0) {
    return detail::layout_of_managed(
        *static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned")));
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") == 0) throw Error("its __dlpack__ gave no DLPack capsule");
  return detail::layout_of_managed(*static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor")));
}

bool is_instance(nb::handle object, nb::handle type) {
  return type.is_valid() && PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

/// Adds the arguments of one parameter to a call.
struct ArgumentReader {
  /// Gives its part of the key.
  nb::object read(nb::handle object, int depth = 0) {
    PyObject* const raw = object.ptr();
    if (is_instance(object, known().ndarray)) {
      std::optional<detail::ArrayLayout> layout = layout_of_numpy(object);
      if (layout) return add_array(object, std::move(*layout));
    } else if (is_instance(object, known().torch_tensor)) {
      call.has_torch = true;
      std::optional<detail::ArrayLayout> layout = layout_of_torch(object);
      if (layout) return add_array(object, std::move(*layout));
    } else if (PyLong_CheckExact(raw)) {
      int overflow = 0;
      call.values.emplace_back(PyLong_AsLongLongAndOverflow(raw, &overflow));
      if (overflow != 0) throw Error("it does not fit 64 bits");
      return nb::borrow(object.type());
    } else if (PyFloat_CheckExact(raw)) {
      call.values.emplace_back(PyFloat_AS_DOUBLE(raw));
      return nb::borrow(object.type());
    } else if (object.is_none() || PyBool_Check(raw) || PyUnicode_Check(raw) || nb::isinstance<DType>(object)) {
      return nb::borrow(object);
    } else if (PyList_Check(raw) || PyTuple_Check(raw)) {
      if (depth == max_rank) throw Error("its lists are nested more than {} deep", max_rank);
      nb::list keys;
      for (const nb::handle element : object) keys.append(read(element, depth + 1));
      return nb::tuple(keys);
    }
    const nb::object simpler = known().arrays.attr("simplified")(object);
    if (!PyCapsule_CheckExact(simpler.ptr())) return read(simpler, depth);
    if (nb::object type = known().arrays.attr("torch_tensor_type")(); !type.is_none()) {
      if (!known().torch_tensor.is_valid()) meet_torch(type);
      call.has_torch = call.has_torch || is_instance(object, known().torch_tensor);
    }
    return add_capsule(object, simpler);
  }

  nb::object add_capsule(nb::handle object, const nb::object& capsule) {
    call.owners.push_back(capsule);
    try {
      return add_array(object, layout_of_capsule(capsule));
    } catch (const Error&) {
      known().arrays.attr("require_usable")(object);
      throw;
    }
  }

  nb::object add_array(nb::handle object, detail::ArrayLayout layout) {
    const Array array = detail::Storage::wrap(std::move(layout));
    call.values.emplace_back(is_constant ? kept_constant(object, array, is_instance(object, known().torch_tensor))
                                         : array);
    call.owners.push_back(nb::borrow(object));
    return nb::borrow(known().ndarray);
  }

  CallArguments& call;
  bool is_constant;
};

/// `parameters` holds the name of each argument, and whether it is a constant.
CallArguments read_arguments(const nb::tuple& objects, const nb::tuple& parameters) {
  CallArguments call{.key = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(objects.size())))};
  call.values.reserve(objects.size());
  call.owners.reserve(objects.size());
  for (std::size_t i = 0; i < objects.size(); ++i) {
    const nb::handle parameter = PyTuple_GET_ITEM(parameters.ptr(), i);
    const auto refuse = [&](std::string_view cause) {
      throw Error(user_line(), "{}: {}", nb::cast<std::string>(parameter[0]), cause);
    };
    try {
      ArgumentReader reader{call, PyTuple_GET_ITEM(parameter.ptr(), 1) == Py_True};
      PyTuple_SET_ITEM(call.key.ptr(), i, reader.read(PyTuple_GET_ITEM(objects.ptr(), i)).release().ptr());
    } catch (const Error& error) {
      refuse(error.cause());
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      refuse(nb::str(error.value()).c_str());
    }
  }
  return call;
}

template <class Framework>
nb::object export_to(const Array& array) {
  const std::vector<std::size_t> shape(array.shape().begin(), array.shape().end());
  const DLDataType type = detail::dlpack_type_of(array.dtype());
  return nb::ndarray<Framework>(array.raw_data(), shape.size(), shape.data(), nb::cast(array), array.strides().data(),
                                {type.code, type.bits, type.lanes}, nb::device::cpu::value)
      .cast();
}

}  // namespace

nb::object export_array(const Array& array, bool as_torch) {
  if (as_torch) return export_to<nb::pytorch>(array);
  if (array.dtype() == bf16) throw Error(user_line(), "a result is bf16, which NumPy lacks; cast it to tl.f32");
  return export_to<nb::numpy>(array);
}

void bind_arrays(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType");
  for (const DType dtype : detail::all_dtypes) dtypes.value(name_of(dtype).data(), dtype);

  nb::class_<Array>(module, "Array")
      .def("copy", [](const Array& array) { return array.to(array.dtype()); })
      .def("mark_changed", &Array::mark_changed);
  nb::class_<CallArguments>(module, "CallArguments")
      .def_ro("key", &CallArguments::key)
      .def("array", [](const CallArguments& call, std::size_t position) { return call.values.at(position).array; });
  module.def("read_arguments", read_arguments);
}

}  // namespace tilery::python
