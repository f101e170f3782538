/// Emits one tile of one stage as loops around register tiles.
#pragma once

#include "codegen/Block.h"

namespace tw {

/// A tensor, shaped like a stage's result, that the kernel's other stages
/// stream through. A stage with time to spare fetches it for them.
struct Stream {
  TensorId tensor;
  bool isWritten;
};

void emitNest(KernelContext &context, const Stage &stage,
              const RegisterTile &registers, const Box &tile, bool rowsOutside,
              std::optional<Partial> partial, ArrayRef<Stream> streams);

} // namespace tw
