/// Moves work from every call to the compilation.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Marks the stages that read only constants as `Folded`.
void markKnownStages(Graph &graph);

/// How folding fails where a scale has to stay after its contraction.
constexpr StringLiteral nonFiniteScaleMessage = "a scale is not finite";

/// Moves a constant scale and shift after a contraction, such as a batch norm,
/// into its constant weights and its init.
void foldScalesIntoWeights(Graph &graph);

/// Gives the constant parts of other bodies `Folded` stages of their own.
void hoistKnownExpressions(Graph &graph);

/// Keeps one of the `Folded` tensors that hold the same values in the same
/// layout, such as the weights that each step of a recurrent network packs.
void shareKnownTensors(Graph &graph);

/// Appends to `stages` one that holds `expr` of `owner` for every value of
/// `loops`, and returns the load that can replace `expr`.
Expr materialize(Graph &graph, const Stage &owner, Expr expr,
                 ArrayRef<unsigned> loops, StringRef role,
                 std::vector<Stage> &stages);

} // namespace tw
