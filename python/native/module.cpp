// The module `tilery._native`: errors, options, the profiler, and the watch on Python's own values.
#include <bit>
#include <memory>
#include <set>

#include "jit/support/lasting.hpp"
#include "python/native/binding.hpp"

namespace tilery::python {
namespace {

bool is_in_package(PyFrameObject* frame) {
  const nb::object globals = nb::steal(PyFrame_GetGlobals(frame));
  const nb::handle package = PyDict_GetItemString(globals.ptr(), "__package__");
  std::string_view name;
  return package.is_valid() && nb::try_cast(package, name) && name.substr(0, name.find('.')) == "tilery";
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const Location where = error.where();
    const nb::object raised = nb::module_::import_("tilery.errors")
                                  .attr("from_library")(nb::bytes(error.cause().data(), error.cause().size()),
                                                        nb::bytes(where.file != nullptr ? where.file : ""), where.line);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

bool is_same_value(nb::handle a, nb::handle b) {
  if (a.is(b)) return true;
  if (!a.type().is(b.type())) return false;
  if (PyFloat_Check(a.ptr())) {
    return std::bit_cast<std::uint64_t>(PyFloat_AsDouble(a.ptr())) ==
           std::bit_cast<std::uint64_t>(PyFloat_AsDouble(b.ptr()));
  }
  return (PyLong_Check(a.ptr()) || PyUnicode_Check(a.ptr()) || PyBytes_Check(a.ptr())) && a.equal(b);
}

/// The first of the `Slot`s that no longer reads as it did. Every call of a kernel asks this.
nb::object first_changed(const nb::list& slots) {
  for (const nb::handle slot : slots) {
    const nb::object now = nb::steal(PyObject_CallNoArgs(PyTuple_GET_ITEM(slot.ptr(), 0)));
    if (!now.is_valid()) PyErr_Clear();
    if (!now.is_valid() || !is_same_value(now, PyTuple_GET_ITEM(slot.ptr(), 1))) return nb::borrow(slot);
  }
  return nb::none();
}

/// One of C++'s scoped objects, which ends at `close` rather than when Python collects it.
struct Guard {
  std::shared_ptr<void> held;
};

void bind_scopes(nb::module_& module) {
  nb::class_<Guard>(module, "Guard").def("close", [](Guard& guard) { guard.held.reset(); });
  module.def("set_option", [](std::string_view name, nb::handle value) { set_option(name, option_value_of(value)); });
  module.def("scoped_option", [](std::string_view name, nb::handle value) {
    return Guard{std::make_shared<ScopedOption>(name, option_value_of(value))};
  });
  module.def("super_kernel",
             [](const std::string& name) { return Guard{std::make_shared<SuperKernel>(name, user_line())}; });
  module.def("label", [](const std::string& name) { return Guard{std::make_shared<Label>(name, user_line())}; });
  module.def("backend_name", &backend_name);
}

void bind_profiler(nb::module_& module) {
  nb::class_<ProfileSummary>(module, "ProfileSummary")
      .def_ro("launches", &ProfileSummary::launches)
      .def_ro("barriers", &ProfileSummary::barriers)
      .def_ro("launch_ms", &ProfileSummary::launch_ms)
      .def_ro("table", &ProfileSummary::table);
  nb::class_<Profiler>(module, "Profiler")
      .def("__init__",
           [](Profiler* self, const std::string& folder, int wait, int warmup, int active, int repeat, int skip_first,
              std::int64_t max_spans) {
             new (self) Profiler(folder, {schedule(wait, warmup, active, repeat, skip_first), false, max_spans});
           })
      .def("step", &Profiler::step, nb::call_guard<WithoutGil>())
      .def("stop", &Profiler::stop, nb::call_guard<WithoutGil>());
}

}  // namespace

OptionValue option_value_of(nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.is(Py_True);
  return PyLong_Check(value.ptr()) ? OptionValue(nb::cast<std::int64_t>(value)) : nb::cast<std::string>(value);
}

Location user_line() {
  // A graph keeps the pointer, and may outlive the function. The GIL guards the set.
  auto& files = detail::lasting([] { return std::set<std::string, std::less<>>(); });
  nb::object held = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (held.is_valid()) {
    auto* frame = reinterpret_cast<PyFrameObject*>(held.ptr());
    if (!is_in_package(frame)) {
      const nb::object name = nb::steal(PyUnicode_EncodeFSDefault(held.attr("f_code").attr("co_filename").ptr()));
      if (!name.is_valid()) throw nb::python_error();
      return {files.emplace(PyBytes_AsString(name.ptr())).first->c_str(), PyFrame_GetLineNumber(frame)};
    }
    held = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
  }
  return {};
}

}  // namespace tilery::python

NB_MODULE(_native, module) {
  using namespace tilery::python;
  // Kernels may well be alive at exit, in a global or in another library's cache.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  module.attr("__version__") = TILERY_VERSION;
  module.def("is_same_value", is_same_value, nb::arg().none(), nb::arg().none());
  module.def("first_changed", first_changed);
  bind_arrays(module);
  bind_tracing(module);
  bind_kernels(module);
  bind_scopes(module);
  bind_profiler(module);
}
