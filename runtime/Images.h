/// The runtime, built for each architecture, as bytes inside the compiler.
#pragma once

#include <cstdint>

extern "C" {

/// What the linker is given for every library of one architecture.
struct TwImage {
  const char *architecture, *fileName, *bytes;
  uint64_t size;
};

/// Ends with a null `architecture`.
extern const TwImage twImages[];
}
