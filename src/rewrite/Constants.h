/// Moves work from every call to the compilation.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Marks the stages that read only constants as `Folded`.
void markKnownStages(Graph &graph);

/// Gives the constant parts of other bodies `Folded` stages of their own.
void hoistKnownExpressions(Graph &graph);

/// Keeps one of the `Folded` tensors that hold the same values in the same
/// layout, such as the weights that each step of a recurrent network packs.
void shareKnownTensors(Graph &graph);

/// The part of the known `expr` to store, where all that follows it only widens
/// and scales it, cheaply enough to do in registers. Otherwise `expr` itself.
Expr narrowCore(const Graph &graph, const Stage &stage, Expr expr);

/// Whether `index` uses symbols and no loop.
bool isChosenByCall(const Index &index);
/// Whether `expr` reads a known tensor, though a call may choose which slice.
bool isKnownSlice(const Graph &graph, Expr expr);

/// Appends to `stages` one that holds `expr` of `owner` for every value of
/// `loops`, and returns the load that can replace `expr`.
Expr materialize(Graph &graph, const Stage &owner, Expr expr,
                 ArrayRef<unsigned> loops, StringRef role,
                 std::vector<Stage> &stages);

/// As `materialize`, for the `value` of `accumulators` that run over the loops
/// of `owner` from `first` on.
Expr reduceApart(Graph &graph, const Stage &owner, unsigned first,
                 ArrayRef<Accumulator> accumulators, Expr value, StringRef role,
                 std::vector<Stage> &stages);

} // namespace tw
