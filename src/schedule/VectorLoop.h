/// Which loop of a stage runs across the lanes of a vector.
#pragma once

#include "graph/Graph.h"
#include "target/Target.h"

namespace tw {

/// As many lanes as the stage's widest values leave room for.
int64_t lanesFor(const Graph &graph, const Stage &stage, const Target &target);

/// The loop with the least cost in empty lanes and in copies to other layouts.
/// Nothing where every loop has one trip.
std::optional<unsigned> chooseVectorLoop(const Graph &graph, const Stage &stage,
                                         int64_t lanes, const Costs &costs);

/// Whether a reduction's lanes along `loop` lie so close that they are shuffled
/// out of whole vectors, with no copy beforehand.
bool readsCloseLanes(const Graph &graph, const Stage &stage, Expr read,
                     unsigned loop);

/// Of a tensor that the stage gathers from several times over: the dimension
/// that a copy should have innermost, so that lanes along `loop` lie together.
std::optional<unsigned> dimensionToTurn(const Graph &graph, const Stage &stage,
                                        TensorId id, unsigned loop);

} // namespace tw
