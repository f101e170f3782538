/// What all the transform ops that run on the engine have in common.
#pragma once

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "script/Takeover.h"
#include "llvm/Support/Error.h"

namespace tw {

using Outcome = DiagnosedSilenceableFailure;

/// One application of one transform op. A subclass has `run` for each op, and
/// `suitsStock`, which says if upstream's code would answer or refuse rightly.
class Application {
public:
  Application(Operation *script, transform::TransformRewriter &rewriter,
              transform::TransformResults &results,
              transform::TransformState &state)
      : script(script), rewriter(rewriter), results(results), state(state),
        targets(llvm::from_range, state.getPayloadOps(script->getOperand(0))) {}

protected:
  /// A second line of `message` becomes a note. `target` may be null.
  Outcome refuse(Operation *target, const Twine &message) const;
  Outcome refuse(llvm::Error error, Operation *target = nullptr) const;

  /// How many parameters or ops a handle has.
  size_t countOf(Value handle) const;
  /// The integers of a parameter, or the results of a handle's ops.
  llvm::Expected<SmallVector<OpFoldResult>> integersOf(Value handle) const;
  /// Replaces the handles among `sizes`, unless they are the program's values
  /// already. A handle gives one size for all the targets, or one for each.
  llvm::Error resolve(ArrayRef<OpFoldResult> sizes, size_t target,
                      SmallVectorImpl<OpFoldResult> &resolved,
                      bool isResolved = false) const;

  Operation *script;
  transform::TransformRewriter &rewriter;
  transform::TransformResults &results;
  transform::TransformState &state;
  llvm::SetVector<Operation *> targets;
};

template <typename Kind, Wording Words, typename OpType>
Outcome applyAs(const transform::TransformOpInterface::Concept *,
                Operation *script, transform::TransformRewriter &rewriter,
                transform::TransformResults &results,
                transform::TransformState &state) {
  Kind application(script, rewriter, results, state);
  auto op = cast<OpType>(script);
  if (Words == Wording::Upstream && application.suitsStock(op))
    return op.apply(rewriter, results, state);
  return application.run(op);
}

/// Each context has its own table of an op's interface methods.
template <typename Kind, Wording Words, typename... OpTypes>
void takeOver(MLIRContext *context) {
  ((OperationName(OpTypes::getOperationName(), context)
        .getInterface<transform::TransformOpInterface>()
        ->apply = applyAs<Kind, Words, OpTypes>),
   ...);
}

/// The ops that split loops and reductions, and compute sizes for that.
void takeOverSplittingOps(MLIRContext *context, Wording wording);

} // namespace tw
