/// Tiles an op and fuses its neighbours into the loops, on tensors or buffers.
///
/// Each function decides on unchanged IR. Where it gives an error, the IR is as
/// it was. The error's first line is the cause, and a second is the way out.
#pragma once

#include "mlir/IR/PatternMatch.h"
#include "support/Mlir.h"
#include "llvm/Support/Error.h"

namespace tw {

/// Which loops to make around an op.
struct Tiling {
  enum class Form {
    /// One `scf.for` per dimension.
    For,
    /// One `scf.forall` that steps by the tile sizes.
    Forall,
    /// One `scf.forall` that counts tiles.
    CountingForall,
    /// One `scf.parallel`, around an `scf.for` for each reduction.
    Parallel
  };

  /// Per loop of the op. Zero, or a missing size, leaves the loop whole.
  SmallVector<OpFoldResult> sizes;
  Form form = Form::For;
  /// The op's loops from the outermost in. Those left out follow in order.
  SmallVector<int64_t> interchange;
  /// `sizes` are numbers of tiles.
  bool sizesAreCounts = false;
  ArrayAttr mapping;
};

struct FusionOptions {
  /// Whether to fuse the producer of an operand. Null fuses none.
  function_ref<bool(OpOperand &)> follow;
  /// Whether a script still needs an op, so that it must not be replaced.
  function_ref<bool(Operation *)> isPinned;
  /// Ask destinations for dynamic extents, not the ops that fill them. Fused
  /// producers then die, which they otherwise do on canonicalization.
  bool cleanUp = false;
  /// On buffers: leave the ops that were tiled beside their tiles.
  bool keepOriginals = false;
  /// On buffers: change nothing unless a producer can be fused.
  bool needsProducer = false;
};

struct Tiled {
  /// The root's tile, or the root itself if nothing was done.
  Operation *root;
  /// Outermost first.
  SmallVector<Operation *> loops;
  /// On buffers: each fused producer's tile, and the producer if it was kept.
  SmallVector<std::pair<Operation *, Operation *>> producers;
};

/// The error that `tileAndFuse` would give.
llvm::Error checkTiling(Operation *root, const Tiling &tiling);

/// A producer that cannot be fused stays where it is, with a remark.
llvm::Expected<Tiled> tileAndFuse(RewriterBase &rewriter, Operation *root,
                                  const Tiling &tiling,
                                  const FusionOptions &options = {});

struct Fused {
  SmallVector<Operation *> tiles;
  /// Replaces the op that was given, if that had to gain results.
  Operation *container;
};

/// Computes inside `container` the parts of `producer` that are used there.
llvm::Expected<Fused> fuseProducer(RewriterBase &rewriter, Operation *producer,
                                   Operation *container);

/// Applies `consumer` to each tile that `loop` writes, as it is finished.
llvm::Expected<Fused> fuseConsumer(RewriterBase &rewriter, Operation *consumer,
                                   Operation *loop);

} // namespace tw
