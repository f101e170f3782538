/// Judges a quantised program one layer at a time. A layer ends in an op of the
/// entry's own block that rounds floats to whole numbers. One rounding that
/// goes the other way changes many in the next layer, so each layer is
/// interpreted on what the program under test gave for those before it.
#pragma once

#include "check/Judge.h"

namespace tw {

/// Makes `function` return `values` before its own results.
void returnFirst(func::FuncOp function, ValueRange values);

/// A copy of the module, in which `function` returns its layers first.
OwningOpRef<ModuleOp> withLayersReturned(func::FuncOp function);

/// The first part of a program that differs.
struct Culprit {
  Location place;
  std::string name, difference;
};

struct LayerVerdict {
  /// Whether right layers explain each of the outputs that follow from them.
  std::map<size_t, bool> outputs;
  /// Then there are no `outputs`.
  std::optional<Culprit> culprit;
};

/// The outputs of the program under test, once it returns its layers first.
using ProbedRun = function_ref<std::optional<std::vector<Array>>()>;

/// `judge` is that of the whole program, and `found` are the outputs under
/// test.
LayerVerdict judgeLayers(Judge &judge, ArrayRef<Array> found, ProbedRun run);

} // namespace tw
