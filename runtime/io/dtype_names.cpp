#include "runtime/io/dtype_names.hpp"

#include <initializer_list>
#include <utility>

#include "dsl/error.hpp"
#include "jit/support/text.hpp"

namespace tilery::detail {

DType parse_dtype_name(std::string_view name) {
  static constexpr std::pair<std::string_view, DType> other_spellings[] = {
      {"float32", f32},   {"fp32", f32},  {"float", f32}, {"float16", f16}, {"fp16", f16}, {"half", f16},
      {"bfloat16", bf16}, {"int64", i64}, {"int32", i32}, {"int8", i8},     {"uint8", u8}, {"boolean", boolean}};
  const std::string lower = ascii_lower(name);
  std::string_view word = lower;
  for (const std::string_view prefix : {"torch.", "numpy.", "np."}) {
    if (word.starts_with(prefix)) word.remove_prefix(prefix.size());
  }
  std::vector<std::string_view> names;
  for (const DType dtype : all_dtypes) {
    if (word == name_of(dtype)) return dtype;
    names.push_back(name_of(dtype));
  }
  for (const auto& [spelling, dtype] : other_spellings) {
    if (word == spelling) return dtype;
  }
  throw Error("unknown dtype {}; the dtypes are {}", in_quotes(name), comma_separated(names));
}

}  // namespace tilery::detail
