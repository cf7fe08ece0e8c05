// Runs a kernel's function on every back end, with static and with dynamic extents, so that a test states its promise
// once.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/kernel/kernel.hpp"

using Floats = std::vector<float>;
using Extents = std::vector<std::int64_t>;

/// The elements of any dtype as floats, in row-major order.
Floats values(const tilery::Array& array);
tilery::Array numbers(const Floats& elements, tilery::DType dtype = tilery::f32);
/// 0, 1, 2 and so on in row-major order.
tilery::Array counting(const Extents& shape, tilery::DType dtype = tilery::f32);

/// The values of the option `backend` that can run here.
std::vector<std::string> backend_names();

/// A function with the signatures to try it under.
class Everywhere {
 public:
  using Arguments = std::vector<tilery::KernelArgument>;

  template <class Function>
  explicit Everywhere(const Function& function) : make_(maker(std::function(function))) {}

  /// In place of both static and dynamic extents.
  Everywhere& with(tilery::Signature signature);
  Everywhere& only_static();

  /// Requires that all runs give the same, and leaves the results in the arguments. Gives the returned tensors.
  template <class... Args>
  std::vector<tilery::Array> operator()(const Args&... args) const {
    return run({tilery::KernelArgument(args)...});
  }
  /// The values of the first of them.
  template <class... Args>
  Floats gives(const Args&... args) const {
    return values((*this)(args...).at(0));
  }

  /// Checks that all runs throw an `Error` that holds `text`, and names the line of the `bad` that was traced last.
  template <class... Args>
  void refuses(const std::string& text, const Args&... args) const {
    check_refusal(text, {tilery::KernelArgument(args)...});
  }

 private:
  using Maker = std::function<tilery::Kernel(const tilery::Signature&)>;

  template <class Type>
  static Maker maker(const std::function<Type>& function) {
    return [function](const tilery::Signature& signature) { return tilery::jit("k", function, signature); };
  }

  [[nodiscard]] std::vector<tilery::Signature> signatures(const Arguments& args) const;
  std::vector<tilery::Array> run(const Arguments& args) const;
  void check_refusal(const std::string& text, const Arguments& args) const;

  Maker make_;
  std::optional<tilery::Signature> signature_;
  bool tries_dynamic_ = true;
};

void note_bad_line(tilery::Location where);

/// Marks the line that an error must name.
template <class T>
T&& bad(T&& value, tilery::Location where = tilery::Location::current()) {
  note_bad_line(where);
  return std::forward<T>(value);
}
