/// Finds the tiles of a kernel's scratch that need no memory of their own.
#pragma once

#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

/// Products that read the slices of one operand in order, each slice once, and
/// write a slice of their results for each. Those can lie where earlier slices
/// of the operand lay, which halves what Winograd keeps in the cache.
struct Overlay {
  struct Product {
    /// Among the kernel's stages.
    unsigned node;
    int64_t firstSlice, slices;
  };
  unsigned operand;
  SmallVector<Product, 4> products;
};

/// They hold where the products run each time that their operand is made.
SmallVector<Overlay, 1> findOverlays(const Graph &graph,
                                     ArrayRef<RegisterTile> registerTiles,
                                     ArrayRef<unsigned> stages);

/// An image that only its padding reads. Written inside the padded tile, it
/// leaves only the border to fill.
struct Frame {
  /// Among the kernel's stages.
  unsigned image, padding;
  /// Where the image starts in the padded tensor.
  SmallVector<Index, 4> corner;
};

SmallVector<Frame, 1> findFrames(const Graph &graph, ArrayRef<unsigned> stages);

/// Among the kernel's stages, the paddings of whole images that only an input
/// transform reads. With mask registers, it reads the image faster in place.
SmallVector<unsigned, 1> findSkippedPaddings(const Graph &graph,
                                             const Target &target,
                                             ArrayRef<unsigned> stages);

} // namespace tw
