#include "reader/Tosa.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace tw {

LogicalResult lowerTosa(ModuleOp module) {
  Dialect *dialect = module.getContext()->getLoadedDialect("tosa");
  if (!dialect)
    return success();
  llvm::SetVector<Operation *> holders;
  module.walk([&](Operation *op) {
    if (op->getDialect() == dialect)
      holders.insert(op->getParentOfType<ModuleOp>());
  });
  for (Operation *holder : holders) {
    PassManager passes(module.getContext());
    passes.addNestedPass<func::FuncOp>(createTosaToSCFPass());
    // A profile's limits are for accelerators, so none is enforced.
    tosa::addTosaToLinalgPasses(passes, {}, {},
                                /*validationOptions=*/std::nullopt);
    passes.addPass(createTosaToArithPass({.includeApplyRescale = true}));
    passes.addPass(createTosaToTensorPass());
    passes.addPass(createCanonicalizerPass());
    if (failed(passes.run(holder)))
      return failure();
  }
  return success();
}

} // namespace tw
