// What the fuzzers of tensor files share. A reader may refuse its input with an `Error`; anything else is a finding.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "dsl/error.hpp"
#include "runtime/io/tensor_files.hpp"

/// Reads every element, so that AddressSanitizer sees an array that reaches outside its file.
inline void check_loaded(const tilery::Array& array, std::size_t file_bytes) {
  if (static_cast<std::size_t>(array.to(tilery::f32).size()) > file_bytes) std::abort();
}

template <class Reader>
int try_reader(const std::uint8_t* data, std::size_t size, const Reader& read) {
  try {
    read(tilery::detail::FileBytes::copy_of({reinterpret_cast<const char*>(data), size}));
  } catch (const tilery::Error& refusal) {
    if (*refusal.what() == '\0') std::abort();
  }
  return 0;
}
