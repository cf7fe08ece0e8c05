// Hints and scopes. They change how ops are scheduled and named, never what they compute.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "int.hpp"

namespace tilery {

/// The blocks of one dim of a matmul. On a CPU `outer` is the cache block; `inner` serves a device profile's checks.
struct CubeTile {
  Int inner;
  Int outer;
};

/// Hints for the ops that follow, to the end of the enclosing loop body, branch or kernel. All are positive constants.
void set_cube_tile_shapes(const CubeTile& m, const CubeTile& k, const CubeTile& n,
                          Location where = Location::current());
void set_vec_tile_shapes(const Shape& shape, Location where = Location::current());

/// The ops traced during its life run as one unit without barriers: each waits only for what it reads.
class SuperKernel {
 public:
  explicit SuperKernel(const std::string& name, Location where = Location::current());
  ~SuperKernel();
  SuperKernel(const SuperKernel&) = delete;
  SuperKernel& operator=(const SuperKernel&) = delete;

 private:
  std::string outer_;
};

/// Names the ops traced during its life, in `explain`, reports and profiles. Nested labels are joined by "/".
class Label {
 public:
  explicit Label(const std::string& name, Location where = Location::current());
  ~Label();
  Label(const Label&) = delete;
  Label& operator=(const Label&) = delete;

 private:
  std::string outer_;
};

}  // namespace tilery
