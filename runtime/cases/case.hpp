// Loads a case: a program file with its data, as docs/program-format.md describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/array/tolerance.hpp"
#include "runtime/io/tensor_files.hpp"
#include "runtime/options/options.hpp"
#include "runtime/source/kernel_source.hpp"

namespace tilery::detail {

/// A program file that is known to be JSON, and no more.
struct ProgramFile {
  /// `path` is the folder of a case or its program file. Errors name the file.
  [[nodiscard]] static ProgramFile read(const std::string& path);

  [[nodiscard]] std::string data_path() const;
  /// What the message must hold, if the case is one that must be refused.
  [[nodiscard]] std::optional<std::vector<std::string>> expected_error() const;

  std::string path;
  std::shared_ptr<const nlohmann::json> document;
};

struct CaseOutput {
  std::string name;
  std::size_t position = 0;  ///< Among the arguments, and then the returned tensors.
  Tolerance tolerance{};
  std::optional<Array> golden{};
};

/// A kernel with all that it takes to run and judge it. Its ops are checked when it is traced, and such an error names
/// the op but not the file: wrap the work in `naming_errors(path, ...)`.
struct Case {
  /// What `output` holds after a launch that gave `returned`.
  [[nodiscard]] const Array& result(const CaseOutput& output, const std::vector<Array>& returned) const;

  std::string path{};  ///< Of the program file.
  KernelSource source{};
  std::vector<KernelArgument> arguments{};
  std::vector<CaseOutput> outputs{};
  std::vector<std::pair<std::string, OptionValue>> options{};
  std::optional<std::vector<std::string>> expected_ops{};
};

/// `data` stands for the data file, and generated inputs may take `memory` bytes. Errors name the program file.
[[nodiscard]] Case make_case(const ProgramFile& file, const TensorFile& data, std::int64_t memory);

/// Errors name the file at fault. There need be no data file if every input is generated.
[[nodiscard]] Case load_case(const ProgramFile& file);
[[nodiscard]] inline Case load_case(const std::string& path) { return load_case(ProgramFile::read(path)); }

}  // namespace tilery::detail
