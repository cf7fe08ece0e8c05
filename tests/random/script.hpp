// A random program before it is traced. Every script is a valid program, and so is whatever is left when parts are
// taken out of it, which is what makes shrinking easy.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dsl/dtype.hpp"

namespace tilery::fuzz {

class Author;
struct Move;

struct MoveKind {
  std::string_view name;
  void (*play)(Author&, const Move&);
  int weight;
  int blocks = 0;
};

[[nodiscard]] std::span<const MoveKind> op_moves();
[[nodiscard]] std::span<const MoveKind> shape_moves();
[[nodiscard]] std::span<const MoveKind> structure_moves();
[[nodiscard]] std::span<const MoveKind> quantized_moves();

/// Adds a few ops to the program. Its choices pick among whatever is valid at that point; 0 picks the simplest.
struct Move {
  const MoveKind* kind = nullptr;
  std::vector<std::uint16_t> choices{};
  std::vector<std::vector<Move>> blocks{};
};

struct Size {
  std::int64_t extent;
  bool is_dynamic;
};

struct Script {
  std::uint64_t seed = 0;
  /// A program draws on few sizes and dtypes, so that its values often fit together.
  std::vector<Size> sizes{};
  std::vector<DType> dtypes{};
  std::int64_t most_elements = 0;
  bool has_strides = false;
  bool has_special_values = false;
  bool has_bad_arguments = false;  ///< Some extents and indices are off by one, which the program's checks must find.
  std::vector<std::pair<std::string, std::string>> options{};
  /// The options of a second run, which must give the same bits.
  std::vector<std::pair<std::string, std::string>> second_run{};
  Move root{};
};

[[nodiscard]] Script random_script(std::uint64_t seed);

/// Takes from `script` all that it can while `fails` stays true.
[[nodiscard]] Script shrink(Script script, const std::function<bool(const Script&)>& fails);

[[nodiscard]] int count_moves(const Move& move);

}  // namespace tilery::fuzz
