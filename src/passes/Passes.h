/// The compiler's own decisions as passes, which leave only upstream's ops.
#pragma once

namespace tw {

/// Registers these, and the passes of `script/Passes.h`.
void registerOwnPasses();

} // namespace tw
