#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tilery {
class Tensor;
}  // namespace tilery

namespace tilery::detail {

class Arguments;
class Inference;
struct Effect;

/// What an argument of an op may hold, with the alternatives of `Argument` that stand for it.
enum class Takes : std::uint8_t {
  tensor,    ///< ValueId
  tensors,   ///< vector<ValueId>
  scalar,    ///< bool, int64_t, double, or an Extent that is not a constant
  operand,   ///< a tensor or a scalar
  extent,    ///< Extent: an integer that may be known only at run time
  extents,   ///< vector<Extent>
  integer,   ///< int64_t
  integers,  ///< vector<int64_t>; a lone integer is a list of one
  counts,    ///< a tensor or integers
  number,    ///< double
  flag,      ///< bool
  word,      ///< string
  dtype,     ///< DType
};

struct OpParameter {
  std::string_view name;
  Takes takes = Takes::tensor;
  std::string_view fallback{};  ///< The default as JSON, "null" for none. Empty if the argument is required.
};

enum class OpKind : std::uint8_t {
  structure,
  elementwise,
  reduction,
  shape,
  indexing,
  matmul,
  library,
  quantized,
  collective,
};

enum class TypeClass : std::uint8_t { any, number, floating, integer, integer_or_bool };

/// How an elementwise op gets from its promoted operands to its result.
enum class Gives : std::uint8_t {
  promoted,  ///< The promoted dtype.
  floating,  ///< The same, but an integer or bool goes to f32 first.
  verdict,   ///< A bool, from operands in the promoted dtype.
  logical,   ///< A bool, from operands that are each tested against 0.
};

/// FNV-1a. A test shows that no two ops collide.
constexpr std::uint64_t hash_of_name(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

/// All that tracing knows of an op. Each binary may hold its own copy of a signature, so never compare addresses.
struct OpSignature {
  std::string_view name;
  OpKind kind = OpKind::structure;
  std::span<const OpParameter> parameters{};
  void (*infer)(Inference&) = nullptr;  ///< Checks the arguments and declares the results.
  TypeClass accepts = TypeClass::any;
  Gives gives = Gives::promoted;
  std::vector<Tensor> (*body)(const Arguments&) = nullptr;  ///< A library op has this in place of `infer`.
  std::string_view summary{};                               ///< For the op reference.
  const Effect* effect = nullptr;  ///< If it has one, no pass drops, folds, repeats or reorders the op.
  std::uint64_t id = hash_of_name(name);

  constexpr bool operator==(const OpSignature& other) const { return id == other.id; }
};

}  // namespace tilery::detail
