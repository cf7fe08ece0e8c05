#include "runtime/cases/case.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <set>

#include "jit/support/text.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/cases/program/input_reader.hpp"
#include "runtime/cases/program/op_reader.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/json.hpp"
#include "runtime/options/option_table.hpp"
#include "runtime/source/tracing.hpp"

namespace tilery::detail {
namespace {

using nlohmann::json;

/// The outputs that the kernel returns: their names, and the tensors that they stand for.
using Returned = std::vector<std::pair<std::string, std::string>>;

std::optional<std::vector<std::string>> read_words(const json& program, std::string_view key) {
  const json* list = json_optional(program, key);
  if (list == nullptr) return std::nullopt;
  std::vector<std::string> words;
  for (const json& entry : json_array(*list, key))
    words.push_back(json_string(entry, message("each entry of {}", key)));
  return words;
}

json parse_program(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const Error& error) {
    // Python's json module writes these.
    if (text.find("Infinity") == std::string_view::npos && text.find("NaN") == std::string_view::npos) throw;
    throw Error(R"({}; JSON has no Infinity or NaN, so write "inf", "-inf" or "nan")", error.what());
  }
}

/// The version comes first, as a later one may have any keys.
void check_header(const json& program) {
  const std::int64_t version = json_integer(json_member(program, "version", "the program"), "version");
  if (version != program_version) {
    throw Error("the program has version {}, but this Tilery reads version {}", version, program_version);
  }
  check_json_keys(
      program,
      {"version", "name", "source", "dims", "options", "inputs", "ops", "outputs", "expect_ops", "expect_error"},
      "the program");
}

void read_options(const json& options, Case& loaded) {
  const std::vector<std::string_view> allowed = case_options();
  for (const auto& [name, value] : json_object(options, "options").get_ref<const json::object_t&>()) {
    if (std::find(allowed.begin(), allowed.end(), name) == allowed.end()) {
      throw Error("a case cannot set the option {}; it can set {}", in_quotes(name), comma_separated(allowed));
    }
    const bool is_word = !value.is_boolean() && !value.is_number();
    loaded.options.emplace_back(name, is_word ? json_string(value, "the option " + name) : value.dump());
    Settings trial;
    assign_option(trial, name, loaded.options.back().second);
  }
}

Tolerance read_tolerance(const json& output) {
  const auto read = [&](std::string_view key) {
    const json* given = json_optional(output, key);
    const double value = given != nullptr ? json_number(*given, key) : 0;
    if (value < 0) throw Error("{} is {}, which is negative", key, value);
    return value;
  };
  const Tolerance tolerance{read("rtol"), read("atol"), read("max_mismatch")};
  if (tolerance.max_mismatch > 1) throw Error("max_mismatch is {}, but is a share from 0 to 1", tolerance.max_mismatch);
  return tolerance;
}

std::string tensor_of(const json& output, const std::string& name) {
  const json* from = json_optional(output, "from");
  if (from == nullptr) return name;
  if (!ArgumentReader::is_tensor(*from)) throw Error(R"(from must name a tensor, as in "%x")");
  return from->get<std::string>().substr(1);
}

/// An output that names an argument with stores is what that holds in the end. Any other is returned.
Returned read_outputs(const json& outputs, const TensorFile& data, Case& loaded) {
  const Signature& signature = loaded.source.signature;
  std::map<std::string, std::size_t> stored_to;
  for (std::size_t i = 0; i < signature.size(); ++i) {
    if (is_stored_to(signature[i].role)) stored_to[signature[i].name] = i;
  }
  Returned returned;
  std::set<std::string> names;
  for (const json& entry : outputs) {
    const std::string place = message("outputs[{}]", names.size());
    CaseOutput output{json_string(json_member(entry, "name", place), "the name of " + place)};
    naming_errors("output " + in_quotes(output.name), [&] {
      check_json_keys(entry, {"name", "from", "rtol", "atol", "max_mismatch"}, "it");
      if (!names.insert(output.name).second) throw Error("it is listed twice");
      if (stored_to.contains(output.name) && signature[stored_to[output.name]].role == Role::inout) {
        throw Error(R"(an inout has this name in {}; give the output another, with "from")", data_file_name);
      }
      const std::string tensor = tensor_of(entry, output.name);
      output.position = stored_to.contains(tensor) ? stored_to[tensor] : signature.size() + returned.size();
      if (!stored_to.contains(tensor)) returned.emplace_back(output.name, tensor);
      output.tolerance = read_tolerance(entry);
    });
    if (const Array* golden = data.find(output.name)) output.golden = *golden;
    loaded.outputs.push_back(std::move(output));
  }
  return returned;
}

struct ProgramBody {
  std::vector<Tensor> operator()(std::span<const Binding> parameters) const {
    ArgumentReader reader{Trace::current({})};
    define_inputs(parameters, reader);
    trace_ops(*document, reader);
    std::vector<Tensor> results;
    for (const auto& output : returned) {
      results.push_back(
          naming_errors("output " + in_quotes(output.first), [&] { return reader.tensor(output.second); }));
    }
    return results;
  }

  void define_inputs(std::span<const Binding> parameters, ArgumentReader& reader) const {
    for (std::size_t i = 0; i < signature.size(); ++i) {
      if (signature[i].role == Role::scalar) continue;
      reader.tensors.define(signature[i].name, parameters[i]);
      const Extents& extents = reader.trace.window(parameters[i], {}).box.extents;
      for (std::size_t d = 0; d < extents.size(); ++d) {
        const std::string& name = signature[i].dims[d].name;
        if (!name.empty() && reader.integers.find(name) == nullptr) reader.integers.define(name, extents[d]);
      }
    }
    // What "dims" has beyond the extents of the inputs are named constants.
    for (const auto& [name, value] : dims) {
      if (reader.integers.find(name) == nullptr) reader.integers.define(name, reader.trace.builder.graph.extent(value));
    }
    for (std::size_t i = 0; i < signature.size(); ++i) {
      if (signature[i].role == Role::scalar)
        reader.integers.define(signature[i].name, reader.trace.read_int(parameters[i], {}));
    }
  }

  std::shared_ptr<const json> document;
  Signature signature;
  std::map<std::string, std::int64_t> dims;
  Returned returned;
};

Case read_case(const ProgramFile& file, const TensorFile& data, std::int64_t memory) {
  const json& program = *file.document;
  check_header(program);
  Case loaded{.path = file.path, .expected_ops = read_words(program, "expect_ops")};
  const json* name = json_optional(program, "name");
  loaded.source.name = name != nullptr ? json_string(*name, "name") : "program";
  if (const json* options = json_optional(program, "options")) read_options(*options, loaded);
  const json& outputs = json_array(json_member(program, "outputs", "the program"), "outputs");
  ProgramInputs inputs = read_inputs(program, data, memory);
  loaded.source.signature = inputs.signature;
  loaded.arguments = std::move(inputs.arguments);
  loaded.source.body = ProgramBody{file.document, inputs.signature, inputs.dims, read_outputs(outputs, data, loaded)};
  return loaded;
}

}  // namespace

ProgramFile ProgramFile::read(const std::string& path) {
  struct stat status {};
  const bool is_folder = stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  const std::string file =
      is_folder ? message("{}{}{}", path, path.ends_with('/') ? "" : "/", program_file_name) : path;
  return naming_errors(file, [&] {
    return ProgramFile{file, std::make_shared<const json>(parse_program(FileBytes::read(file).text()))};
  });
}

std::string ProgramFile::data_path() const { return path.substr(0, path.rfind('/') + 1).append(data_file_name); }

std::optional<std::vector<std::string>> ProgramFile::expected_error() const {
  return naming_errors(path, [&] { return read_words(*document, "expect_error"); });
}

const Array& Case::result(const CaseOutput& output, const std::vector<Array>& returned) const {
  return output.position < arguments.size() ? *arguments[output.position].array
                                            : returned[output.position - arguments.size()];
}

Case make_case(const ProgramFile& file, const TensorFile& data, std::int64_t memory) {
  return naming_errors(file.path, [&] { return read_case(file, data, memory); });
}

Case load_case(const ProgramFile& file) {
  naming_errors(file.path, [&] { check_header(*file.document); });
  struct stat status {};
  const bool is_absent = lstat(file.data_path().c_str(), &status) != 0 && errno == ENOENT;
  // The system grants more memory than it has, and kills the process that fills it.
  const std::int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return make_case(file, is_absent ? TensorFile() : read_safetensors(file.data_path()), memory);
}

}  // namespace tilery::detail
