/// NumPy's `.npy` files.
#pragma once

#include "support/Array.h"
#include "support/Files.h"

namespace tw {

/// Reads any version, byte order and memory order, keeping the element type.
llvm::Expected<Array> parseNpy(StringRef bytes);

/// The bytes that precede the elements of `array`, which is not bf16.
std::string npyHeader(const Array &array);

/// Adds `array` to `files`. NumPy has no bf16, so that is widened to f32.
llvm::Error writeNpy(OutputFiles &files, StringRef path, const Array &array);

} // namespace tw
