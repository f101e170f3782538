/// Compiled code as bytes, for the cache and for `Function::save`.
#pragma once

#include "compile/Compile.h"

namespace tw {

/// A line with a checksum, a line of JSON, and the code. The weights follow it
/// as they are, so that they can be mapped. Of the report and the decisions,
/// only the arena's size is kept.
std::string storedHead(const Compiled &compiled);

/// Nothing where `bytes` are damaged. The weights stay where they lie, unless
/// that is not aligned.
std::optional<Compiled> readStored(const SharedBytes &bytes);

} // namespace tw
