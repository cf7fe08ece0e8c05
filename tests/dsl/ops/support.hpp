#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

#include "jit/backends/targets.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/plain_math.hpp"

namespace tl = tilery;
using plain::Index;
using plain::Matrix;
using Tensors = std::vector<tl::Tensor>;
using Arrays = std::vector<tl::Array>;

/// Other values at each call.
inline tl::Array drawn(std::vector<Index> shape, tl::DType dtype = tl::f32, double low = -1, double high = 1) {
  static std::uint64_t seed = 0;
  return tl::Array::random(std::move(shape), dtype, {.seed = ++seed, .low = low, .high = high});
}

/// A kernel with a parameter like each of `examples`, whose extents are all of one kind.
inline tl::Kernel kernel_like(const Arrays& examples, tl::DimKind extents,
                              std::function<Tensors(const Tensors&)> body) {
  tl::Signature signature;
  for (const tl::Array& array : examples) {
    signature.push_back(tl::input("t" + std::to_string(signature.size()), std::vector<tl::Dim>(array.rank(), extents)));
  }
  const auto call = [body = std::move(body)](std::span<const tl::detail::Binding> bindings) {
    return body(Tensors(bindings.begin(), bindings.end()));
  };
  return tl::Kernel({.name = "library_op", .signature = signature, .body = call});
}

/// Runs `check` on the results from every back end, with static extents and with dynamic ones.
inline void for_each_run(const Arrays& arguments, const std::function<Tensors(const Tensors&)>& body,
                         const std::function<void(const Arrays&)>& check) {
  for (const tl::DimKind extents : {tl::Static, tl::Dynamic}) {
    for (const tl::detail::Target* target : tl::detail::available_targets()) {
      const tl::ScopedOption option("backend", target->name());
      CAPTURE(target->name(), extents == tl::Static);
      check(kernel_like(arguments, extents, body)(arguments));
    }
  }
}

/// For an op with one result.
inline void check_result(const Arrays& arguments, const std::function<tl::Tensor(const Tensors&)>& body,
                         const Matrix& expected, tl::DType dtype) {
  const auto listed = [&](const Tensors& t) { return Tensors{body(t)}; };
  for_each_run(arguments, listed, [&](const Arrays& results) {
    CHECK(results[0].dtype() == dtype);
    CHECK(plain::error(results[0], expected) <= plain::tolerance(dtype));
  });
}

/// The error holds `text` and the test's own line, whether it is found while tracing or while running.
inline void check_refusal(const Arrays& arguments, const std::function<tl::Tensor(const Tensors&)>& body,
                          const std::string& text) {
  for (const tl::DimKind extents : {tl::Static, tl::Dynamic}) {
    const tl::Kernel kernel = kernel_like(arguments, extents, [&](const Tensors& t) { return Tensors{body(t)}; });
    CHECK_THROWS_WITH(kernel(arguments), mentions(text) && mentions("_test.cpp:"));
  }
}
