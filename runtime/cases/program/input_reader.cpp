#include "runtime/cases/program/input_reader.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>
#include <set>

#include "jit/support/text.hpp"
#include "runtime/array/storage.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/io/dtype_names.hpp"
#include "runtime/io/json.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {
namespace {

using nlohmann::json;

struct Declaration {
  ParameterSpec spec;
  DType dtype = f32;
  std::optional<RandomOptions> random{};
  std::optional<Sizes> strides{};
  std::int64_t value = 0;  ///< Of a scalar.

  [[nodiscard]] std::string subject() const { return "input " + in_quotes(spec.name); }
  [[nodiscard]] bool is_stored() const { return !random && spec.role != Role::scalar && spec.role != Role::output; }
};

Role read_role(const json& input) {
  const json* constant = json_optional(input, "constant");
  const json* role = json_optional(input, "role");
  const std::string name = role != nullptr ? json_string(*role, "role") : "input";
  if (constant != nullptr && json_bool(*constant, "constant")) {
    if (name != "input") throw Error("a constant cannot have the role {}", in_quotes(name));
    return Role::constant;
  }
  for (const auto& [spelling, meaning] : role_names) {
    if (name == spelling) return meaning;
  }
  throw Error("unknown role {}; the roles are input, output, inout and scalar", in_quotes(name));
}

std::int64_t read_extent(const json& value, std::string_view what) {
  const std::int64_t extent = json_integer(value, what);
  if (extent < 0) throw Error("{} is {}, which is negative", what, extent);
  return extent;
}

std::vector<Dim> read_dims(const json& shape) {
  if (json_array(shape, "shape").size() > max_rank)
    throw Error("the rank is {}, but the limit is {}", shape.size(), max_rank);
  std::vector<Dim> dims;
  for (const json& entry : shape) {
    dims.push_back(entry.is_string() ? Dim(entry.get<std::string>()) : Dim(read_extent(entry, "an extent")));
    if (dims.back().kind == Dynamic && dims.back().name.empty()) throw Error("the name of an extent is empty");
  }
  return dims;
}

RandomOptions read_random(const json& random) {
  check_json_keys(random, {"seed", "low", "high"}, "random");
  RandomOptions options;
  if (const json* seed = json_optional(random, "seed")) {
    options.seed = seed->is_number_unsigned() ? seed->get<std::uint64_t>() : json_integer(*seed, "seed");
  }
  if (const json* low = json_optional(random, "low")) options.low = json_number(*low, "low");
  if (const json* high = json_optional(random, "high")) options.high = json_number(*high, "high");
  return options;
}

void read_details(const json& input, Declaration& declared) {
  declared.spec.role = read_role(input);
  if (declared.spec.role == Role::scalar) {
    check_json_keys(input, {"name", "role", "value"}, "a scalar");
    declared.value = json_integer(json_member(input, "value", "a scalar"), "value");
    return;
  }
  check_json_keys(input, {"name", "dtype", "shape", "constant", "random", "role", "strides"}, "it");
  declared.dtype = parse_dtype_name(json_string(json_member(input, "dtype", "it"), "dtype"));
  declared.spec.dims = read_dims(json_member(input, "shape", "it"));
  if (const json* random = json_optional(input, "random")) declared.random = read_random(*random);
  if (const json* strides = json_optional(input, "strides")) declared.strides = json_integers(*strides, "strides");
}

std::vector<Declaration> read_declarations(const json& inputs) {
  if (inputs.size() > max_program_inputs) {
    throw Error("the program has {} inputs, but the limit is {}", inputs.size(), max_program_inputs);
  }
  std::vector<Declaration> all;
  std::set<std::string> names;
  for (const json& input : inputs) {
    const std::string place = message("inputs[{}]", all.size());
    Declaration declared{{json_string(json_member(input, "name", place), "the name of " + place), Role::input}};
    if (!names.insert(declared.spec.name).second) throw Error("{} is defined twice", declared.subject());
    naming_errors(declared.subject(), [&] { read_details(input, declared); });
    all.push_back(std::move(declared));
  }
  return all;
}

/// The value of each dynamic extent, and what gave it.
class DynamicExtents {
 public:
  [[nodiscard]] bool has(const std::string& name) const { return bound_.contains(name); }

  void bind(const std::string& name, std::int64_t extent, const std::string& source) {
    const auto& [known, first_source] = bound_.try_emplace(name, extent, source).first->second;
    if (known != extent) {
      throw Error("the extent {} is {} in {} but {} in {}", in_quotes(name), known, first_source, extent, source);
    }
  }

  /// Checks the data of an input against its declaration.
  void bind_from(const Declaration& declared, const Array& array) {
    const std::vector<Dim>& dims = declared.spec.dims;
    const auto fits = [](const Dim& dim, std::int64_t extent) { return dim.extent.value_or(extent) == extent; };
    if (array.dtype() != declared.dtype ||
        !std::equal(dims.begin(), dims.end(), array.shape().begin(), array.shape().end(), fits)) {
      std::vector<std::string> shape;
      for (const Dim& dim : dims) shape.push_back(dim.extent ? to_text(*dim.extent) : dim.name);
      throw Error("{} is declared {}{}, but is {} in {}", declared.subject(), declared.dtype, shape, array,
                  data_file_name);
    }
    for (std::size_t d = 0; d < dims.size(); ++d) {
      if (!dims[d].extent) bind(dims[d].name, array.shape()[d], declared.subject());
    }
  }

  [[nodiscard]] Sizes shape_of(const Declaration& declared) const {
    Sizes shape;
    for (const Dim& dim : declared.spec.dims) {
      if (!dim.extent && !has(dim.name)) {
        throw Error(R"(the extent {} has no value; give it one in "dims")", in_quotes(dim.name));
      }
      shape.push_back(dim.extent ? *dim.extent : bound_.at(dim.name).first);
    }
    return shape;
  }

  [[nodiscard]] std::map<std::string, std::int64_t> values() const {
    std::map<std::string, std::int64_t> all;
    for (const auto& [name, binding] : bound_) all[name] = binding.first;
    return all;
  }

 private:
  std::map<std::string, std::pair<std::int64_t, std::string>> bound_;
};

DynamicExtents bind_extents(const json& program, const std::vector<Declaration>& inputs, const TensorFile& data) {
  DynamicExtents extents;
  std::set<std::string> of_random_inputs;
  for (const Declaration& declared : inputs) {
    for (std::size_t d = 0; declared.random && d < declared.spec.dims.size(); ++d) {
      of_random_inputs.insert(declared.spec.dims[d].name);
    }
    if (!declared.is_stored()) continue;
    const Array* stored = data.find(declared.spec.name);
    if (stored == nullptr) throw Error("{} is not in {}, and is not random", declared.subject(), data_file_name);
    extents.bind_from(declared, *stored);
  }
  if (const json* dims = json_optional(program, "dims")) {
    for (const auto& [name, value] : json_object(*dims, "dims").get_ref<const json::object_t&>()) {
      const std::int64_t extent = read_extent(value, "the extent " + in_quotes(name));
      if (!extents.has(name) || of_random_inputs.contains(name)) extents.bind(name, extent, R"("dims")");
    }
  }
  return extents;
}

void check_generated_bytes(const std::vector<Declaration>& inputs, const DynamicExtents& extents, std::int64_t memory) {
  std::int64_t room = memory;
  for (const Declaration& declared : inputs) {
    if (declared.is_stored() || declared.spec.role == Role::scalar) continue;
    naming_errors(declared.subject(), [&] {
      const std::int64_t bytes = checked_byte_size(extents.shape_of(declared), declared.dtype);
      if (bytes > room) {
        throw Error("it takes {} bytes, but the limit for all generated inputs is this machine's memory of {} bytes",
                    bytes, memory);
      }
      room -= bytes;
    });
  }
}

/// A kernel's code depends on how its arguments lie in memory. The pages between the elements are never touched.
Array with_strides(const Array& array, const Sizes& strides, std::int64_t memory) {
  if (std::ssize(strides) != array.rank())
    throw Error("strides has {} entries for rank {}", strides.size(), array.rank());
  if (array.size() == 0) return array;
  double before = 0, after = 0;  // The elements on each side of the first.
  for (int dim = 0; dim < array.rank(); ++dim) {
    const double reach = static_cast<double>(array.shape()[dim] - 1) * static_cast<double>(strides[dim]);
    (reach < 0 ? before : after) += std::fabs(reach);
  }
  if ((before + after) * size_of(array.dtype()) > static_cast<double>(memory)) {
    throw Error("the strides {} span more than the limit, which is this machine's memory of {} bytes", strides, memory);
  }
  const Array span = Array::zeros({static_cast<std::int64_t>(before + after) + 1}, array.dtype());
  const Array copy = restrided(span, static_cast<std::int64_t>(before), array.shape(), strides);
  copy_into(copy, array);
  return copy;
}

Array make_array(const Declaration& declared, const DynamicExtents& extents, const TensorFile& data,
                 std::int64_t memory) {
  const Array array = declared.is_stored() ? data.arrays.at(declared.spec.name)
                      : declared.random    ? Array::random(extents.shape_of(declared), declared.dtype, *declared.random)
                                           : Array::zeros(extents.shape_of(declared), declared.dtype);
  if (declared.strides) return with_strides(array, *declared.strides, memory);
  // The kernel stores to an inout, and `data` must stay as it is.
  return declared.spec.role == Role::inout && declared.is_stored() ? copy_of(array) : array;
}

}  // namespace

ProgramInputs read_inputs(const json& program, const TensorFile& data, std::int64_t memory) {
  const std::vector<Declaration> declarations =
      read_declarations(json_array(json_member(program, "inputs", "the program"), "inputs"));
  const DynamicExtents extents = bind_extents(program, declarations, data);
  check_generated_bytes(declarations, extents, memory);
  ProgramInputs inputs{.dims = extents.values()};
  for (const Declaration& declared : declarations) {
    inputs.signature.push_back(declared.spec);
    if (declared.spec.role == Role::scalar) {
      inputs.arguments.emplace_back(declared.value);
    } else {
      inputs.arguments.emplace_back(
          naming_errors(declared.subject(), [&] { return make_array(declared, extents, data, memory); }));
    }
  }
  return inputs;
}

}  // namespace tilery::detail
