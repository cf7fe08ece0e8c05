// The keys of a GGUF file, with errors that name them.
#pragma once

#include <string>
#include <tilery/tilery.hpp>
#include <variant>

namespace generate {

/// Null if the file lacks the key. The value lives as long as any copy of the file.
template <class T>
const T* find_key(const tilery::GgufFile& file, const std::string& key) {
  const auto found = file.metadata().find(key);
  if (found == file.metadata().end()) return nullptr;
  if (const T* value = std::get_if<T>(&found->second)) return value;
  throw tilery::Error("the key {} has a value of the wrong type", key);
}

template <class T>
const T& required_key(const tilery::GgufFile& file, const std::string& key) {
  if (const T* value = find_key<T>(file, key)) return *value;
  throw tilery::Error("the file lacks the key {}", key);
}

template <class T>
T key_or(const tilery::GgufFile& file, const std::string& key, T otherwise) {
  const T* value = find_key<T>(file, key);
  return value != nullptr ? *value : otherwise;
}

}  // namespace generate
