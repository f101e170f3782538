/// Picks each stage's vector loop, and lays out tensors to suit it.
#pragma once

#include "schedule/Decisions.h"
#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

/// Adds the stages that pack and transpose, and returns a register tile for
/// every stage.
std::vector<RegisterTile> assignLayouts(Graph &graph, const Target &target,
                                        const Decisions &given = {},
                                        bool sharesWeights = false);

} // namespace tw
