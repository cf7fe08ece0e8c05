// The DSL in terms of bindings. Python's classes hold no `Tensor` or `Int`, whose lifetimes C++ tracing watches.
#include <map>
#include <utility>

#include "dsl/trace.hpp"
#include "jit/lower/op_table.hpp"
#include "python/native/binding.hpp"

namespace tilery::python {
namespace {

using detail::Binding;
using detail::Trace;

struct TensorHandle {
  Binding binding;
  [[nodiscard]] Tensor get() const { return Tensor(binding); }
};

struct IntHandle {
  Binding binding;
};

Trace& current_trace() { return Trace::current(Trace::active() == nullptr ? user_line() : Location{}); }

Int int_of(nb::handle object) {
  if (nb::isinstance<IntHandle>(object)) return Int(nb::cast<IntHandle>(object).binding);
  std::int64_t number = 0;
  if (nb::try_cast(object, number)) return number;
  throw Error(user_line(), "{} is no integer of 64 bits", nb::repr(object).c_str());
}

Shape shape_of(nb::handle list) {
  Shape shape;
  for (const nb::handle entry : list) shape.push_back(int_of(entry));
  return shape;
}

Operand operand_of(nb::handle object, Location where) {
  if (nb::isinstance<TensorHandle>(object)) return {nb::cast<TensorHandle>(object).get(), where};
  if (PyBool_Check(object.ptr())) return {object.is(Py_True), where};
  if (PyFloat_Check(object.ptr())) return {PyFloat_AsDouble(object.ptr()), where};
  return {int_of(object), where};
}

detail::Input input_of(nb::handle object, Location where) {
  if (object.is_none()) return {};
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<DType>(object)) return nb::cast<DType>(object);
  if (!nb::isinstance<nb::list>(object)) return operand_of(object, where);
  std::vector<Operand> operands;
  for (const nb::handle element : object) operands.push_back(operand_of(element, where));
  return operands;
}

std::vector<TensorHandle> apply_op(std::string_view name, const nb::list& objects) {
  const Location where = user_line();
  const detail::OpSignature* op = detail::find_op(name);
  if (op == nullptr || op->parameters.size() != objects.size()) throw Error(where, "there is no such op as {}", name);
  std::vector<detail::Input> inputs;
  for (const nb::handle object : objects) inputs.push_back(input_of(object, where));
  std::vector<TensorHandle> results;
  for (const Tensor& result : detail::apply_all(*op, inputs, where)) results.push_back({result.binding()});
  return results;
}

nb::list op_table() {
  nb::list rows;
  for (const detail::OpSignature* op : detail::all_ops()) {
    nb::list parameters;
    for (const detail::OpParameter& parameter : op->parameters)
      parameters.append(nb::make_tuple(parameter.name, static_cast<int>(parameter.takes), parameter.fallback));
    rows.append(nb::make_tuple(op->name, op->summary, parameters));
  }
  return rows;
}

IntHandle compute_int(std::string_view name, nb::handle first, nb::handle second) {
  using Operation = Int (*)(IntOperand, IntOperand);
  static const std::map<std::string_view, Operation> operations = {
      {"add", tilery::operator+ },
       {"sub", tilery::operator- },
        {"mul", tilery::operator* },
         {"floor_divide", tilery::operator/ },
          {"remainder", tilery::operator% },
           {"minimum", tilery::min},
           {"maximum", tilery::max},
           {"ceil_div", tilery::ceil_div},
           {"eq", [](IntOperand a, IntOperand b) { return (a == b).as_int(); }},
           {"lt", [](IntOperand a, IntOperand b) { return (a < b).as_int(); }},
           {"le", [](IntOperand a, IntOperand b) { return (a <= b).as_int(); }}};
  const Location where = user_line();
  return {operations.at(name)({int_of(first), where}, {int_of(second), where}).binding()};
}

/// A Python integer where the binding is no more than one.
nb::object extent_object(const Int& extent) {
  return extent.binding().trace == 0 ? nb::cast(extent.binding().number) : nb::cast(IntHandle{extent.binding()});
}

template <class... Taken>
Tensor index_with(const Tensor& tensor, const std::vector<Index>& indices, const Taken&... taken) {
  if constexpr (sizeof...(Taken) < max_rank) {
    if (sizeof...(Taken) < indices.size()) return index_with(tensor, indices, taken..., indices[sizeof...(Taken)]);
  }
  if constexpr (sizeof...(Taken) == 0) {
    return tensor;
  } else {
    return tensor(taken...);
  }
}

/// An entry is an integer, None for a whole dim, or (start, stop, bound, step).
TensorHandle index_tensor(const TensorHandle& tensor, const nb::list& entries) {
  const Location where = user_line();
  std::vector<Index> indices;
  for (const nb::handle entry : entries) {
    if (entry.is_none()) {
      indices.emplace_back(all, where);
    } else if (nb::isinstance<nb::tuple>(entry)) {
      const Slice slice{.start = int_of(entry[0]), .stop = int_of(entry[1]), .bound = nb::cast<std::int64_t>(entry[2])};
      indices.emplace_back(slice.every(nb::cast<std::int64_t>(entry[3]), where), where);
    } else {
      indices.emplace_back(int_of(entry), where);
    }
  }
  return {index_with(tensor.get(), indices).binding()};
}

void bind_values(nb::module_& module) {
  nb::class_<IntHandle>(module, "IntHandle").def("constant", [](const IntHandle& n) {
    const Int integer(n.binding);
    return integer.is_constant() ? std::optional(integer.value()) : std::nullopt;
  });
  module.def("compute_int", compute_int);
  module.def("require", [](nb::handle condition, const std::string& pattern, nb::handle values) {
    detail::add_check(Bool(int_of(condition).binding()), user_line(), pattern, shape_of(values));
  });

  nb::class_<TensorHandle>(module, "TensorHandle")
      .def("rank", [](const TensorHandle& t) { return t.get().rank(user_line()); })
      .def("dtype", [](const TensorHandle& t) { return t.get().dtype(user_line()); })
      .def("shape", [](const TensorHandle& t, int dim) { return extent_object(t.get().shape(dim)); })
      .def("valid_shape", [](const TensorHandle& t, int dim) { return extent_object(t.get().valid_shape(dim)); })
      .def("item", [](const TensorHandle& t) { return IntHandle{t.get().item(user_line()).binding()}; })
      .def("clone",
           [](const TensorHandle& t) {
             return TensorHandle{clone({t.get(), user_line()}).binding()};
           })
      .def("index", index_tensor)
      .def("store", [](const TensorHandle& t, nb::handle value) { t.get() = operand_of(value, user_line()); })
      .def("view",
           [](const TensorHandle& t, nb::handle shape, nb::handle offsets, nb::handle valid) {
             return TensorHandle{
                 view({t.get(), user_line()}, shape_of(shape), shape_of(offsets), {shape_of(valid)}).binding()};
           })
      .def("assemble", [](const TensorHandle& out, const TensorHandle& tile, nb::handle offsets) {
        assemble({tile.get(), user_line()}, shape_of(offsets), out.get());
      });
  module.def("empty", [](nb::handle shape, DType dtype) {
    return TensorHandle{empty(shape_of(shape), dtype, user_line()).binding()};
  });
  module.def("apply", apply_op);
  module.def("op_table", op_table);
  module.def("set_vec_tile_shapes", [](nb::handle shape) { set_vec_tile_shapes(shape_of(shape), user_line()); });
  module.def("set_cube_tile_shapes", [](nb::handle blocks) {
    const Shape n = shape_of(blocks);
    set_cube_tile_shapes({n.at(0), n.at(1)}, {n.at(2), n.at(3)}, {n.at(4), n.at(5)}, user_line());
  });
}

std::vector<detail::Carried> carried_of(const nb::list& objects) {
  const Location where = user_line();
  std::vector<detail::Carried> carried;
  for (const nb::handle object : objects) {
    const bool is_tensor = nb::isinstance<TensorHandle>(object);
    const Binding binding = is_tensor ? nb::cast<TensorHandle>(object).binding : int_of(object).binding();
    carried.push_back(current_trace().carry(binding, is_tensor, where));
  }
  return carried;
}

nb::list handles_of(const std::vector<detail::Carried>& values) {
  nb::list handles;
  for (const detail::Carried& value : values) {
    handles.append(handle_of(current_trace().bind_carried(value), std::holds_alternative<detail::Window>(value)));
  }
  return handles;
}

detail::Expr expr_of(nb::handle integer) {
  return current_trace().read_int(int_of(integer).binding(), user_line()).valid;
}

void bind_control(nb::module_& module) {
  module.def("begin_loop", [](nb::handle start, nb::handle stop, nb::handle step, const std::string& name,
                              const std::vector<std::int64_t>& unroll, bool parallel, const nb::list& firsts) {
    const detail::LoopHead head{expr_of(start), expr_of(stop), expr_of(step), name, unroll, parallel, user_line()};
    return handles_of(current_trace().builder.begin_loop(head, carried_of(firsts)));
  });
  module.def("loop_index", [] { return IntHandle{current_trace().loop_index().binding()}; });
  module.def("loop_tile", [] {
    const Slice tile = current_trace().loop_tile();
    return nb::make_tuple(IntHandle{tile.start.binding()}, IntHandle{tile.stop.binding()}, tile.bound);
  });
  module.def("end_loop",
             [](const nb::list& nexts) { return handles_of(current_trace().builder.end_loop(carried_of(nexts))); });
  module.def("begin_cond",
             [](nb::handle predicate) { current_trace().builder.begin_cond(expr_of(predicate), user_line()); });
  module.def("begin_else", [] { current_trace().builder.begin_else(); });
  module.def("end_cond", [](const nb::list& when_true, const nb::list& when_false) {
    return handles_of(current_trace().builder.end_cond(carried_of(when_true), carried_of(when_false)));
  });
  module.def("is_block_empty", [] { return current_trace().builder.block().nodes.empty(); });
  module.def("abandon", [] { current_trace().builder.abandon(); });
}

}  // namespace

nb::object handle_of(const Binding& binding, bool is_tensor) {
  return is_tensor ? nb::cast(TensorHandle{binding}) : nb::cast(IntHandle{binding});
}

Tensor tensor_of(nb::handle handle) { return nb::cast<TensorHandle>(handle).get(); }

void bind_tracing(nb::module_& module) {
  bind_values(module);
  bind_control(module);
}

}  // namespace tilery::python
