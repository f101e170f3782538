/// Builds `scf` loops, and passes tensors through them.
#pragma once

#include "script/IndexBuilder.h"
#include "script/Loops.h"

namespace tw {

/// Loops that lie directly inside one another, outermost first.
struct LoopNest {
  SmallVector<Operation *> loops;

  static LoopNest build(IndexBuilder &builder, const RootLoops &plan,
                        const Tiling &tiling);

  /// The loops from `container` inwards that are around all of `ops`.
  static LoopNest around(ArrayRef<Operation *> ops, Operation *container);

  /// The body that `depth` of the counters are around.
  Block *bodyAt(unsigned depth) const;
  Block *body() const { return &loops.back()->getRegion(0).front(); }
  Sweep sweep(Symbols &symbols) const;

  /// Whether tensors can be carried through all the loops.
  bool canCarry() const;
  /// Replaces the loops by ones with more results, which start as `inits`.
  /// Gives their values in the innermost body.
  SmallVector<Value> carry(RewriterBase &rewriter, ValueRange inits);
  /// Writes a tile into a value from `carry`.
  void store(IndexBuilder &builder, Value tile, Value carried,
             const Box &box) const;
};

/// A tensor that loops update by one slice on each trip.
struct CarriedTensor {
  LoopNest nest;
  /// Its value in the innermost body.
  Value inside;
  OffsetSizeAndStrideOpInterface store;
  /// The slices that are read from it there.
  SmallVector<OffsetSizeAndStrideOpInterface> loads;
};

/// Whether bufferization may let a user of `tile` write over it.
bool mayBeOverwritten(Value tile);

/// Follows a result of `loop` inwards, if nothing else is done with it there.
std::optional<CarriedTensor> traceResult(Operation *loop, unsigned result);

} // namespace tw
