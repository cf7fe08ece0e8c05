// What the files of the extension module share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <tilery/tilery.hpp>
#include <vector>

namespace tilery::python {

namespace nb = nanobind;

/// The line of the innermost Python frame outside the package.
[[nodiscard]] Location user_line();

[[nodiscard]] OptionValue option_value_of(nb::handle value);

/// The arguments of a call. The arrays only borrow their memory, so that no other thread ever needs the GIL to free it.
struct CallArguments {
  std::vector<KernelArgument> values{};
  std::vector<nb::object> owners{};
  nb::object key{};  ///< For each argument its type, or the value that is compiled in, or a tuple of these for a list.
  bool has_torch = false;
};

/// The library's array for this object: the one of the last call if nothing has changed, and otherwise `array`.
[[nodiscard]] Array kept_constant(nb::handle owner, const Array& array, bool is_torch);

/// A NumPy array or a PyTorch tensor that shares the array's memory.
[[nodiscard]] nb::object export_array(const Array& array, bool as_torch);

/// To and from the objects that stand for traced values in Python.
[[nodiscard]] nb::object handle_of(const detail::Binding& binding, bool is_tensor);
[[nodiscard]] Tensor tensor_of(nb::handle handle);

/// Lets other Python threads run. Whatever may wait for a compilation must, since tracing needs the GIL.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      // At exit Python unwinds a daemon thread that asks for the GIL, which would abort in a destructor.
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

void bind_arrays(nb::module_& module);
void bind_tracing(nb::module_& module);
void bind_kernels(nb::module_& module);

}  // namespace tilery::python
