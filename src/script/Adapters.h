/// The two ways to apply a plan, between which `Fusion.h` chooses.
#pragma once

#include "script/Fusion.h"

namespace tw {

llvm::Expected<Tiled> fuseTensors(RewriterBase &rewriter, Operation *root,
                                  const Tiling &tiling,
                                  const FusionOptions &options);
llvm::Expected<Tiled> fuseBuffers(RewriterBase &rewriter, Operation *root,
                                  const Tiling &tiling,
                                  const FusionOptions &options);

llvm::Expected<Fused> fuseTensorProducer(RewriterBase &rewriter,
                                         Operation *producer,
                                         Operation *container);
llvm::Expected<Fused> fuseBufferProducer(RewriterBase &rewriter,
                                         Operation *producer,
                                         Operation *container);

llvm::Expected<Fused> fuseTensorConsumer(RewriterBase &rewriter,
                                         Operation *consumer, Operation *loop);
llvm::Expected<Fused> fuseBufferConsumer(RewriterBase &rewriter,
                                         Operation *consumer, Operation *loop);

} // namespace tw
