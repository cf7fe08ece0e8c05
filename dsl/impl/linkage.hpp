// The files of this folder define what the headers above declare. <tilery/dsl.hpp> includes them as inline functions,
// so that authoring needs no library. <tilery/tilery.hpp> leaves them to the library, which holds one compiled copy;
// that takes seconds off each file that includes it.
#pragma once

#ifndef TILERY_INLINE
#define TILERY_INLINE inline
#endif
