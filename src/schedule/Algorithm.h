/// Chooses, for each convolution, between the direct algorithm and Winograd's.
#pragma once

#include "schedule/Scheduler.h"

namespace tw {

/// Whether `text` is `auto`, `off`, or a variant that we can generate.
bool isWinogradChoice(StringRef text);

/// Follows what `scheduler` was given, and records there what was chosen.
void chooseAlgorithms(Graph &graph, Scheduler &scheduler);

} // namespace tw
