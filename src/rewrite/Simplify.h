/// Folds stages into their neighbours, element by element.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Puts views, constants and elementwise stages into the bodies that read
/// them, wherever that repeats no arithmetic.
void inlineProducers(Graph &graph);

/// Makes the elementwise stage after a reduction its epilogue, and lets stages
/// write outputs directly.
void fuseEpilogues(Graph &graph);

/// Sends an output through a temporary wherever writing it in place could
/// change what a stage has yet to read.
void protectOverwrittenInputs(Graph &graph);

/// Makes `stage` write a temporary, and returns the stage that copies it to
/// the output.
Stage detachOutput(Graph &graph, Stage &stage);

void removeDeadStages(Graph &graph);

/// Numbers the later ones of the stages that share a name.
void makeNamesUnique(Graph &graph);

} // namespace tw
