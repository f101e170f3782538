/// Builds one tile of one op.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "script/IndexBuilder.h"
#include "script/Model.h"

namespace tw {

struct Tile {
  /// The op that stands for the original in a script's handles.
  Operation *op;
  /// Per write, a tensor that holds its footprint.
  SmallVector<Value, 1> results;
};

/// Whether the op's outputs can be indexed from the corners of their tiles.
bool canEmitTile(const Model &model, const Box &tile);

/// Each of `operands` holds the footprint of one read.
Tile emitTile(IndexBuilder &builder, const Model &model, const Box &tile,
              ArrayRef<Value> operands);
/// The same for a structured op.
Tile emitStructuredTile(IndexBuilder &builder, const Model &model,
                        const Box &tile, ArrayRef<Value> operands);

/// Slices the op's own operands, except where `given` has a value.
Tile emitSlicedTile(IndexBuilder &builder, const Model &model, const Box &tile,
                    ArrayRef<Value> given = {});

/// A `linalg.winograd_input_transform`. Its verifier refuses a dynamic extent
/// on an axis that is not transformed, so such an axis gets a loop.
Tile emitInputTransform(IndexBuilder &builder, Value image, Value destination,
                        ArrayRef<Index> imageShape, ArrayRef<Index> shape,
                        linalg::WinogradConv2DFmr variant);

/// Tidies the ops built after `before` (null for the block's start) and up to
/// the insertion point. Drops unused ones, and moves those that serve only one
/// branch of a guard into it.
void tidyTiles(RewriterBase &rewriter, Operation *before, Operation *keep);

} // namespace tw
