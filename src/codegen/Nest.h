/// Emits one tile of one stage as loops around register tiles.
#pragma once

#include "codegen/Block.h"

namespace tw {

void emitNest(KernelContext &context, const Stage &stage,
              const RegisterTile &registers, const Box &tile, bool rowsOutside,
              std::optional<Partial> partial, ArrayRef<Stream> streams);

} // namespace tw
