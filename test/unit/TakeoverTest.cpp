#include "script/Takeover.h"
#include "mlir/Dialect/Linalg/TransformOps/DialectExtension.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include <gtest/gtest.h>

namespace tw {
namespace {

TEST(Takeover, ChangesOnlyTheListedOpsAndOnlyInItsOwnContext) {
  DialectRegistry stock, ours;
  linalg::registerTransformDialectExtension(stock);
  takeOverTransformOps(ours);
  MLIRContext stockContext(stock), ourContext(ours);
  stockContext.loadDialect<transform::TransformDialect>();
  ourContext.loadDialect<transform::TransformDialect>();

  std::set<std::string> changed;
  for (RegisteredOperationName name : ourContext.getRegisteredOperations()) {
    using Interface = transform::TransformOpInterface;
    OperationName original(name.getStringRef(), &stockContext);
    if (name.hasInterface<Interface>() &&
        name.getInterface<Interface>()->apply !=
            original.getInterface<Interface>()->apply)
      changed.insert(name.stripDialect().str());
  }
  EXPECT_EQ(
      changed,
      (std::set<std::string>{
          "structured.fuse", "structured.tile_using_for",
          "structured.tile_using_forall", "structured.fuse_into_containing_op",
          "structured.winograd_conv2d", "structured.decompose_winograd_op",
          "structured.split", "structured.split_reduction",
          "structured.tile_reduction_using_for",
          "structured.tile_reduction_using_forall",
          "structured.multitile_sizes", "structured.continuous_tile_sizes"}));
}

} // namespace
} // namespace tw
