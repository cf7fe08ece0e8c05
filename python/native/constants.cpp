// The library's array for each Python object that is a constant. What has been packed hangs on that array.
#include <unordered_map>

#include "jit/support/lasting.hpp"
#include "python/native/binding.hpp"

namespace tilery::python {
namespace {

struct Constant {
  Array array;
  nb::object version{};  ///< Of a tensor, unless it was made in inference mode.
  nb::object storage{};  ///< While a tensor's storage is held, no other can take its address.
  nb::object watch{};    ///< A weak reference, which ends this entry with its object.
};

/// The GIL guards it. Freeing an entry may run Python and come back here, so an entry is taken out first.
std::unordered_map<PyObject*, Constant>& constants() {
  return detail::lasting([] { return std::unordered_map<PyObject*, Constant>(); });
}

nb::object version_of(nb::handle tensor) {
  static const nb::handle name = PyUnicode_InternFromString("_version");
  return nb::getattr(tensor, name, nb::none());
}

bool has_same_layout(const Array& a, const Array& b) {
  return a.raw_data() == b.raw_data() && a.dtype() == b.dtype() && a.shape() == b.shape() && a.strides() == b.strides();
}

void keep(nb::handle owner, const Array& array, bool is_torch) {
  Constant entry{array};
  if (is_torch) {
    entry.storage = owner.attr("untyped_storage")();
    if (!nb::cast<bool>(owner.attr("is_inference")())) entry.version = version_of(owner);
  }
  entry.watch = nb::weakref(owner, nb::cpp_function([key = owner.ptr()](nb::handle) { constants().extract(key); }));
  const auto outdated = constants().extract(owner.ptr());
  constants().emplace(owner.ptr(), std::move(entry));
}

}  // namespace

Array kept_constant(nb::handle owner, const Array& array, bool is_torch) {
  if (const auto known = constants().find(owner.ptr()); known != constants().end()) {
    const Array kept = known->second.array;
    const nb::object version = known->second.version;
    if (has_same_layout(kept, array) && (!version.is_valid() || version.equal(version_of(owner)))) return kept;
  }
  if (PyType_SUPPORTS_WEAKREFS(Py_TYPE(owner.ptr())) != 0) keep(owner, array, is_torch);
  return array;
}

}  // namespace tilery::python
