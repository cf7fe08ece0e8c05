// The one place that holds Tilery's version. CMakeLists.txt reads these three lines.
#pragma once

#define TILERY_VERSION_MAJOR 0
#define TILERY_VERSION_MINOR 1
#define TILERY_VERSION_PATCH 0

/// For `#if`: whether these headers are of that version or a later one.
#define TILERY_VERSION_AT_LEAST(MAJOR, MINOR, PATCH)                                      \
  (TILERY_VERSION_MAJOR * 1000000 + TILERY_VERSION_MINOR * 1000 + TILERY_VERSION_PATCH >= \
   (MAJOR)*1000000 + (MINOR)*1000 + (PATCH))

// The second step lets the arguments expand before they are quoted.
#define TILERY_DETAIL_QUOTE(MAJOR, MINOR, PATCH) #MAJOR "." #MINOR "." #PATCH
#define TILERY_DETAIL_DOTTED(MAJOR, MINOR, PATCH) TILERY_DETAIL_QUOTE(MAJOR, MINOR, PATCH)

/// A string literal, such as "1.2.3".
#define TILERY_VERSION TILERY_DETAIL_DOTTED(TILERY_VERSION_MAJOR, TILERY_VERSION_MINOR, TILERY_VERSION_PATCH)
