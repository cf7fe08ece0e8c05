#pragma once

#include <cstdint>
#include <string>

#include "dsl/graph.hpp"
#include "tests/random/script.hpp"

namespace tilery::fuzz {

struct Verdict {
  enum class Kind : std::uint8_t {
    passed,
    refused,        ///< The program or an argument breaks a rule, and every back end said so.
    wrong_value,    ///< Outside the oracle's bounds.
    stray_write,    ///< To an input, or beside the elements of an output.
    unsteady,       ///< Another core count or run mode gave other bits.
    wrong_order,    ///< The result depends on the order of work that the compiler holds to be independent.
    false_error,    ///< A back end threw and the interpreter did not.
    missing_error,  ///< The reverse.
    crashed,        ///< Or hung. Only another process can tell.
  };

  Kind kind = Kind::passed;
  std::string backend{};
  std::string text{};
  double tightness = 0;  ///< The share of the output elements on which the oracle has a sharp opinion.

  [[nodiscard]] bool is_failure() const { return kind != Kind::passed && kind != Kind::refused; }
};

/// Runs the program on every back end that is available, and holds the results to the oracle's bounds.
[[nodiscard]] Verdict try_script(const Script& script);

[[nodiscard]] detail::Graph trace_script(const Script& script);

/// Writes the program as a case for `tilery verify`, on `backend` if that is given.
void save_script(const Script& script, const std::string& backend, const std::string& folder);

}  // namespace tilery::fuzz
