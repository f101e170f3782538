#include "stepwise/StepCheck.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "stepwise/Observer.h"

namespace tw {
namespace {

using Interface = transform::TransformOpInterface;

class StepCheck : public PassInstrumentation {
public:
  explicit StepCheck(StringRef sizes) : sizes(sizes) {}

  void runBeforePass(Pass *, Operation *op) override {
    active = this;
    watchTransformOps(op->getContext());
    while (op->getParentOp())
      op = op->getParentOp();
    if (observer || hasFailed)
      return;
    if ((hasFailed = !isa<ModuleOp>(op)))
      emitError(op->getLoc()) << "--check needs a module";
    else
      observer.emplace(cast<ModuleOp>(op), sizes);
  }

  void runAfterPass(Pass *pass, Operation *op) override {
    // A pass without a name only runs others.
    if (!pass->getArgument().empty())
      observe("the pass '" + pass->getArgument() + "'", op->getLoc(), op);
  }

  bool hasFailed = false;

private:
  void observe(const Twine &step, Location place, Operation *scope) {
    hasFailed = hasFailed || failed(observer->observe(step, place, scope));
  }

  /// A pass may have loaded more of them.
  void watchTransformOps(MLIRContext *context) {
    for (RegisteredOperationName name : context->getRegisteredOperations())
      if (auto *methods = name.getInterface<Interface>();
          methods && unwatched.try_emplace(name, methods->apply).second)
        methods->apply = applyAndObserve;
  }

  static DiagnosedSilenceableFailure
  applyAndObserve(const Interface::Concept *methods, Operation *op,
                  transform::TransformRewriter &rewriter,
                  transform::TransformResults &results,
                  transform::TransformState &state) {
    DiagnosedSilenceableFailure outcome =
        active->unwatched[op->getName()](methods, op, rewriter, results, state);
    if (outcome.succeeded())
      active->observe("'" + op->getName().getStringRef() + "'", op->getLoc(),
                      state.getTopLevel());
    return outcome;
  }

  /// An interface's method has no room for data of its own.
  static inline thread_local StepCheck *active = nullptr;

  std::string sizes;
  std::optional<Observer> observer;
  DenseMap<OperationName, decltype(Interface::Concept::apply)> unwatched;
};

/// An instrumentation cannot fail a pipeline itself.
struct Verdict : PassWrapper<Verdict, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Verdict)
  explicit Verdict(const StepCheck &check) : check(check) {}
  void runOnOperation() override {
    if (check.hasFailed)
      signalPassFailure();
  }
  const StepCheck &check;
};

} // namespace

void checkEachStep(PassManager &passes, StringRef sizes) {
  passes.getContext()->disableMultithreading();
  auto check = std::make_unique<StepCheck>(sizes);
  passes.addPass(std::make_unique<Verdict>(*check));
  passes.addInstrumentation(std::move(check));
}

} // namespace tw
