/// The order in which floats are added. It follows from the stage alone, so
/// that neither tiles nor threads change a result's bits.
#pragma once

#include "schedule/Schedule.h"

namespace tw {

/// The most floats that are added one after another, outside products.
constexpr int64_t longestPlainSum = 288;

/// Whether a sum of this many `terms` per lane is added in one run.
bool isShortSum(const Stage &stage, const RegisterTile &tile, double terms);

/// A long sum is added up in chunks, so that its rounding error grows with the
/// length of a chunk and not with the whole. Gives the trips of a chunk, for a
/// loop with `inner` terms in each of its `extent` trips.
std::optional<int64_t> chunkOf(const Stage &stage, const RegisterTile &tile,
                               const Index &extent, double inner);

/// The same, for the outermost loop of the whole reduction.
std::optional<int64_t> outermostChunk(const Stage &stage,
                                      const RegisterTile &tile);

/// Of attention's product: the keys in a block, or 0 where all go at once.
int64_t keyBlockOf(const Stage &stage);

} // namespace tw
