/// Measures how fast this machine's caches and memory are.
#pragma once

#include "target/Target.h"

namespace tw {

/// Takes about a tenth of a second. `host`'s own figures stand where the
/// measured ones are near, and bound them, since a machine may be busy.
Bandwidths measureBandwidths(const Target &host);

} // namespace tw
