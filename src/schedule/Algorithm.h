/// Chooses, for each convolution, between the direct algorithm and Winograd's.
#pragma once

#include "graph/Graph.h"
#include "schedule/Decisions.h"
#include "target/Target.h"

namespace tw {

/// Whether `text` is `auto`, `off`, or a variant that we can generate.
bool isWinogradChoice(StringRef text);

/// `choice` applies to the layers that `given` does not name. What was chosen
/// goes to `made`, and why a forced variant did not apply to `refused`.
void chooseAlgorithms(Graph &graph, const Target &target, StringRef choice,
                      const Decisions &given, Decisions &made,
                      function_ref<void(const Stage &, StringRef)> refused);

} // namespace tw
