// What the code of every page of the manual may take for granted.
#pragma once

#include <cstdio>
#include <iostream>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

#include "tests/support/catch.hpp"

// A page may make a value only to show its type.
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"

namespace tl = tilery;

/// Checks that the lines of `excerpt` stand in the file `source`, in that order. Indentation plays no part.
void check_excerpt(const std::string& source, const std::string& excerpt);

void run_in_empty_folder(void (*statements)());
