/// Whether the trips of a loop on buffers may run at the same time.
#pragma once

#include "analysis/Storage.h"

namespace tw {

/// True where each buffer that `effects` write is either allocated by the trip,
/// or touched only inside a box that no other trip touches. A loop that merely
/// calls itself parallel is not taken at its word.
bool tripsAreIndependent(Operation *loop, ArrayRef<Effect> effects,
                         Symbols &symbols, Storage &storage);

} // namespace tw
