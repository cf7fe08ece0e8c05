#include "runtime/cases/case_writer.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "dsl/version.hpp"
#include "jit/support/text.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/cases/program/op_writer.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/json_text.hpp"
#include "runtime/io/safetensors.hpp"
#include "runtime/options/log.hpp"
#include "runtime/options/option_table.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/goldens.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/oracle.hpp"

namespace tilery::detail {
namespace {

JsonMembers changed_options(const Settings& settings) {
  const auto defaults = list_options({});
  const std::vector<std::string_view> kept = case_options();
  JsonMembers options;
  for (const auto& option : list_options(settings)) {
    const bool is_kept = std::find(kept.begin(), kept.end(), option.first) != kept.end();
    if (is_kept && std::find(defaults.begin(), defaults.end(), option) == defaults.end()) {
      options.add(option.first, json_quote(option.second));
    }
  }
  return options;
}

class CaseWriter {
 public:
  CaseWriter(const Graph& graph, ArgumentSpan args, const Settings& settings, const Goldens* given)
      : graph_(graph), args_(args), settings_(settings), given_(given), spelling_(graph) {}

  /// The text of the program file. It also fills in `data`.
  std::string program() {
    std::vector<std::string> inputs;
    for (std::size_t i = 0; i < args_.size(); ++i) inputs.push_back(input(graph_.parameters[i], args_[i]));
    const std::vector<Output> outputs = name_outputs();
    const std::string ops = write_ops(graph_, spelling_);

    JsonMembers program;
    program.add("version", to_text(program_version)).add("name", json_quote(graph_.name));
    program.add("source", json_quote(message("{}the interpreter of Tilery " TILERY_VERSION,
                                             given_ != nullptr ? "the kernel's own goldens, or else " : "")));
    if (!dims_.empty()) program.add("dims", dims_.on_one_line());
    if (const JsonMembers options = changed_options(settings_); !options.empty())
      program.add("options", options.on_one_line());
    program.add("inputs", json_lines(inputs)).add("ops", ops).add("outputs", json_lines(describe(outputs)));
    return program.on_lines() + "\n";
  }

  std::map<std::string, Array> data;

 private:
  struct Output {
    std::string name;
    ValueId tensor;
    std::size_t position;  ///< Among the arguments, and then the returned tensors.
  };

  std::string input(const Parameter& parameter, const KernelArgument& argument) {
    const bool is_scalar = parameter.role == Role::scalar;
    JsonMembers entry;
    entry.add("name", json_quote(is_scalar ? spelling_.define(parameter.symbol) : spelling_.name_of(parameter.value)));
    if (!is_scalar) add_type(parameter, *argument.array, entry);
    if (parameter.role == Role::constant) entry.add("constant", "true");
    for (const auto& [name, role] : role_names) {
      if (role == parameter.role && role != Role::input) entry.add("role", json_quote(name));
    }
    if (is_scalar) entry.add("value", to_text(argument.integer));
    if (!is_scalar && parameter.role != Role::output) data.emplace(spelling_.name_of(parameter.value), *argument.array);
    return entry.on_one_line();
  }

  void add_type(const Parameter& parameter, const Array& array, JsonMembers& entry) {
    std::vector<std::string> shape;
    for (const Extent& extent : graph_[parameter.value].extents) {
      if (!graph_.exprs.as_constant(extent.valid) && !spelling_.is_defined(extent.valid)) {
        const std::string& name = spelling_.define(extent.valid);
        if (parameter.role == Role::output) dims_.add(name, to_text(array.shape()[shape.size()]));
      }
      shape.push_back(spelling_.json(extent.valid));
    }
    entry.add("dtype", json_quote(name_of(array.dtype()))).add("shape", to_text(shape));
    if (!array.is_contiguous()) entry.add("strides", to_text(array.strides()));
  }

  std::vector<Output> name_outputs() {
    std::vector<Output> outputs;
    for (std::size_t i = 0; i < args_.size(); ++i) {
      const Parameter& parameter = graph_.parameters[i];
      if (parameter.role == Role::output) outputs.push_back({spelling_.name_of(parameter.value), parameter.value, i});
      if (parameter.role == Role::inout)
        outputs.push_back({spelling_.claim(parameter.name + "_out"), parameter.value, i});
    }
    for (std::size_t i = 0; i < graph_.body.tensor_yields.size(); ++i) {
      const ValueId tensor = graph_.body.tensor_yields[i];
      const std::string& own = graph_[tensor].name;
      outputs.push_back({spelling_.claim(own.empty() ? message("result{}", i) : own), tensor, args_.size() + i});
      spelling_.reserve(tensor, outputs.back().name);
    }
    return outputs;
  }

  /// The arguments after a run and then the returned tensors, or nothing if the run fails.
  [[nodiscard]] std::vector<KernelArgument> goldens() const {
    std::vector<KernelArgument> all = with_own_outputs(graph_, args_);
    for (std::size_t i = 0; i < all.size(); ++i) {
      // What a kernel leaves unwritten is as a loaded case has it.
      if (graph_.parameters[i].role == Role::output)
        all[i] = Array::zeros(all[i].array->shape(), all[i].array->dtype());
    }
    try {
      const std::vector<Array> returned = interpret(graph_, all);
      all.insert(all.end(), returned.begin(), returned.end());
      return all;
    } catch (const Error& error) {
      log_at(settings_, LogLevel::warn, "the case of kernel {} has no goldens, as it fails: {}", graph_.name,
             error.what());
      return {};
    }
  }

  /// Null unless the user has given one, of the right dtype and shape.
  [[nodiscard]] const Array* given_golden(std::size_t position, const Array& computed) const {
    if (given_ == nullptr || position >= given_->arrays.size()) return nullptr;
    const std::optional<Array>& golden = given_->arrays[position];
    return golden && golden->dtype() == computed.dtype() && golden->shape() == computed.shape() ? &*golden : nullptr;
  }

  std::vector<std::string> describe(const std::vector<Output>& outputs) {
    const std::vector<KernelArgument> results = goldens();
    std::optional<Oracle> oracle;
    if (!results.empty()) oracle.emplace(graph_, args_, settings_);
    std::vector<std::string> entries;
    for (const Output& output : outputs) {
      JsonMembers entry;
      entry.add("name", json_quote(output.name));
      if (spelling_.name_of(output.tensor) != output.name) entry.add("from", spelling_.json(output.tensor));
      if (oracle) {
        const Array& computed = *results[output.position].array;
        const Array* given = given_golden(output.position, computed);
        const Tolerance tolerance =
            given != nullptr ? given_->tolerance : oracle->tolerance_for(output.position, computed);
        data[output.name] = given != nullptr ? *given : computed;
        if (tolerance.rtol > 0) entry.add("rtol", json_float(tolerance.rtol));
        if (tolerance.atol > 0) entry.add("atol", json_float(tolerance.atol));
        if (tolerance.max_mismatch > 0) entry.add("max_mismatch", json_float(tolerance.max_mismatch));
      }
      entries.push_back(entry.on_one_line());
    }
    return entries;
  }

  const Graph& graph_;
  ArgumentSpan args_;
  const Settings& settings_;
  const Goldens* given_;
  Spelling spelling_;
  JsonMembers dims_;  ///< The dynamic extents that first appear in an output, which has no data to show them.
};

}  // namespace

void save_case(const std::string& folder, const Graph& graph, ArgumentSpan args, const Settings& settings,
               const Goldens* given) {
  require_no_effect(graph, "a saved case");
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) throw Error("{}: cannot create the folder: {}", folder, failure.message());
  CaseWriter writer(graph, args, settings, given);
  const std::string program = writer.program();
  // The program comes last, as it is what makes a folder a case.
  save_safetensors(std::filesystem::path(folder) / data_file_name, writer.data);
  const std::string path = std::filesystem::path(folder) / program_file_name;
  naming_errors(path, [&] { write_file_atomically(path, {program}); });
}

}  // namespace tilery::detail
