// Kernels and streams.
#include <deque>
#include <utility>

#include "python/native/binding.hpp"
#include "runtime/kernel/case_kernel.hpp"

namespace tilery::python {
namespace {

using detail::Role;

Dim dim_of(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<DimKind>(object)) return nb::cast<DimKind>(object);
  return nb::cast<std::int64_t>(object);
}

/// Each entry is (name, role, dims or None). `owner.trace` is the body. `owner` holds the kernel, so a counted
/// reference to it would be a cycle that Python cannot see.
Kernel make_kernel(const std::string& name, const nb::list& entries, nb::handle owner) {
  Signature signature;
  for (const nb::handle entry : entries) {
    ParameterSpec spec{nb::cast<std::string>(entry[0]), nb::cast<Role>(entry[1])};
    const nb::object dims = entry[2];
    spec.any_rank = dims.is_none();
    if (!spec.any_rank) {
      for (const nb::handle dim : dims) spec.dims.push_back(dim_of(dim));
    }
    signature.push_back(std::move(spec));
  }
  auto body = [owner, signature](std::span<const detail::Binding> bindings) {
    const nb::gil_scoped_acquire gil;
    nb::list handles;
    for (std::size_t i = 0; i < bindings.size(); ++i)
      handles.append(handle_of(bindings[i], signature[i].role != Role::scalar));
    const nb::object results = owner.attr("trace")(handles);
    std::vector<Tensor> returned;
    for (const nb::handle result : results) returned.push_back(tensor_of(result));
    return returned;
  };
  return Kernel(detail::KernelSource{name, std::move(signature), std::move(body)});
}

/// The kernel of a case, and the name and role of each parameter.
nb::tuple load_kernel(const std::string& path) {
  const detail::Case loaded = detail::load_case(path);
  nb::list parameters;
  for (const ParameterSpec& spec : loaded.source.signature) parameters.append(nb::make_tuple(spec.name, spec.role));
  return nb::make_tuple(detail::kernel_of(loaded), loaded.source.name, parameters);
}

template <class Action>
auto without_gil(const Action& action) {
  const WithoutGil released;
  return action();
}

nb::object export_results(const std::vector<Array>& results, const CallArguments& call) {
  if (results.empty()) return nb::none();
  nb::list exported;
  for (const Array& result : results) exported.append(export_array(result, call.has_torch));
  return nb::tuple(exported);
}

/// A stream that keeps the arguments of each launch until it has run.
struct HoldingStream {
  void let_go() {
    while (!held.empty() && held.front().first.query()) {
      const nb::object arguments = std::move(held.front().second);  // Freeing it may run Python, and come back here.
      held.pop_front();
    }
  }

  nb::object launch(const Kernel& kernel, nb::handle arguments) {
    const auto& call = nb::cast<const CallArguments&>(arguments);
    Event end;
    const std::vector<Array> results = without_gil([&] {
      std::vector<Array> queued = kernel.launch(stream, call.values);
      end.record(stream);
      return queued;
    });
    held.emplace_back(end, nb::borrow(arguments));
    let_go();
    return export_results(results, call);
  }

  std::deque<std::pair<Event, nb::object>> held{};
  Stream stream;  ///< Last, so that it waits for its work before the arguments go.
};

TuneResult tune(const Kernel& kernel, const CallArguments& call, double seconds, nb::handle progress) {
  const auto report = [progress](const TuneProgress& now) {
    const nb::gil_scoped_acquire gil;
    progress(now.seconds, now.candidates, now.speedup);
  };
  return without_gil([&] { return autotune(kernel, call.values, {seconds, report}); });
}

void bind_harness(nb::module_& module, nb::class_<Kernel>& kernels) {
  nb::class_<Tolerance>(module, "Tolerance").def(nb::init<double, double, double>());
  nb::class_<Report>(module, "Report")
      .def_ro("passed", &Report::passed)
      .def_ro("text", &Report::text)
      .def_ro("json", &Report::json)
      .def("__bool__", [](const Report& report) { return report.passed; })
      .def("__repr__", [](const Report& report) { return report.passed ? "passed" : report.text; });
  nb::class_<TuneResult>(module, "TuneResult")
      .def_ro("untuned_ms", &TuneResult::untuned_ms)
      .def_ro("tuned_ms", &TuneResult::tuned_ms)
      .def_ro("candidates", &TuneResult::candidates)
      .def_ro("tiles", &TuneResult::tiles);
  module.def("compare", &compare);

  const nb::call_guard<WithoutGil> released;
  kernels.def("set_goldens", &Kernel::set_verify_golden_data)
      .def("set_probe_golden", &Kernel::set_probe_golden, nb::arg(), nb::arg().none(), nb::arg())
      .def("autotune", tune);
  kernels.def(
      "verify", [](const Kernel& kernel, const CallArguments& call) { return kernel.verify(call.values); }, released);
  kernels.def(
      "explain", [](const Kernel& kernel, const CallArguments& call) { return kernel.explain(call.values); }, released);
  kernels.def(
      "save",
      [](const Kernel& kernel, const std::string& folder, const CallArguments& call) {
        kernel.save(folder, call.values);
      },
      released);
  kernels.def("probes", [](const Kernel& kernel, const CallArguments& call) {
    nb::dict probes;
    for (const auto& [name, array] : without_gil([&] { return kernel.probes(call.values); }))
      probes[name.c_str()] = export_array(array, call.has_torch);
    return probes;
  });
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::enum_<DimKind>(module, "DimKind").value("STATIC", Static).value("DYNAMIC", Dynamic);
  nb::enum_<Role>(module, "Role")
      .value("input", Role::input)
      .value("output", Role::output)
      .value("inout", Role::inout)
      .value("constant", Role::constant)
      .value("scalar", Role::scalar)
      .value("undeclared", Role::undeclared);

  nb::class_<Kernel> kernels(module, "Kernel");
  kernels.def("compile_count", &Kernel::compile_count);
  kernels.def("set_option", [](Kernel& kernel, std::string_view name, nb::handle value) {
    kernel.set_option(name, option_value_of(value));
  });
  kernels.def("run", [](const Kernel& kernel, const CallArguments& call) {
    return export_results(without_gil([&] { return kernel(call.values); }), call);
  });
  kernels.def("compile", [](const Kernel& kernel, const CallArguments& call) {
    without_gil([&] { kernel.compile(call.values); });
  });
  module.def("make_kernel", make_kernel);
  module.def("load_kernel", load_kernel);
  bind_harness(module, kernels);

  nb::class_<HoldingStream>(module, "Stream")
      .def(nb::init<>())
      .def("launch", &HoldingStream::launch)
      .def("query", [](const HoldingStream& self) { return self.stream.query(); })
      .def("synchronize", [](HoldingStream& self) {
        without_gil([&] { self.stream.synchronize(); });
        self.let_go();
      });
}

}  // namespace tilery::python
