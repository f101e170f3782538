/// Emits the loops of a scan over one tile.
#pragma once

#include "codegen/Walk.h"
#include "schedule/Schedule.h"

namespace tw {

/// `tile` covers all of the loop that runs in order.
void emitScan(KernelContext &context, const Stage &stage,
              const RegisterTile &registers, const Box &tile);

} // namespace tw
