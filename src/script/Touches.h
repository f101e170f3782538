/// What tiles of ops on buffers do to memory.
#pragma once

#include "analysis/Dependences.h"
#include "script/Model.h"

namespace tw {

/// One per operand, for a tile inside `depth` loops.
std::vector<Touch> touchesOf(const Model &model, const Box &tile,
                             unsigned depth, Storage &storage);

/// What a structured op's body does to memory besides its operands.
SmallVector<Effect> bodyEffects(Operation *op, Storage &storage);

/// The touches of the operands and of the body, whose reads count whole.
std::vector<Touch> allTouches(const Model &model, const Box &tile,
                              unsigned depth, Storage &storage);

/// What an op may touch of `buffer` in one trip of the loops.
Box boxPerTrip(Value buffer, const Sweep &sweep, Storage &storage);

} // namespace tw
