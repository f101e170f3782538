#include "script/Fusion.h"
#include "script/Adapters.h"
#include "script/Loops.h"

namespace tw {

llvm::Error checkTiling(Operation *root, const Tiling &tiling) {
  if (llvm::Error error = checkRoot(root))
    return error;
  Symbols symbols;
  equateExtents(root, symbols);
  return planLoops(describe(root, symbols), tiling, symbols).takeError();
}

llvm::Expected<Tiled> tileAndFuse(RewriterBase &rewriter, Operation *root,
                                  const Tiling &tiling,
                                  const FusionOptions &options) {
  if (llvm::Error error = checkTiling(root, tiling))
    return error;
  if (llvm::all_of(tiling.sizes, isZeroInteger))
    return Tiled{root};
  return worksOnBuffers(root) ? fuseBuffers(rewriter, root, tiling, options)
                              : fuseTensors(rewriter, root, tiling, options);
}

llvm::Expected<Fused> fuseProducer(RewriterBase &rewriter, Operation *producer,
                                   Operation *container) {
  return producer->getNumResults() == 0
             ? fuseBufferProducer(rewriter, producer, container)
             : fuseTensorProducer(rewriter, producer, container);
}

llvm::Expected<Fused> fuseConsumer(RewriterBase &rewriter, Operation *consumer,
                                   Operation *loop) {
  return worksOnBuffers(consumer)
             ? fuseBufferConsumer(rewriter, consumer, loop)
             : fuseTensorConsumer(rewriter, consumer, loop);
}

} // namespace tw
