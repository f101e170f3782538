// Calls, loops and conditions, and the affine ops that compute indices.
#include "interpreter/Runner.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IntegerSet.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::interpreter {
namespace {

Data call(Machine &machine, func::FuncOp callee, CallOpInterface op) {
  return callee.isExternal()
             ? callRunner(machine, callee.getName(), op)
             : machine.call(callee, machine.take(op.getArgOperands()));
}

func::FuncOp functionNamed(Machine &machine, Operation *user,
                           FlatSymbolRefAttr name) {
  return machine.symbols.lookupNearestSymbolFrom<func::FuncOp>(user, name);
}

[[noreturn]] void faultOnStep(const Twine &step) {
  fault("has the step " + step + ", which is not positive");
}

/// Visits the induction variables of a nest, as the first arguments of its
/// body.
void forEachIteration(ArrayRef<int64_t> lower, ArrayRef<int64_t> upper,
                      ArrayRef<int64_t> steps, function_ref<void(Data)> visit) {
  Indices counts;
  for (auto [from, to, step] : llvm::zip_equal(lower, upper, steps)) {
    if (step <= 0)
      faultOnStep(Twine(step));
    counts.push_back(to > from ? llvm::divideCeil(uint64_t(to) - from, step)
                               : 0);
  }
  forEachPosition(counts, [&](ArrayRef<int64_t> at) {
    Data variables;
    for (size_t d = 0; d < at.size(); ++d)
      variables.push_back(Scalar{lower[d] + at[d] * steps[d]});
    visit(std::move(variables));
  });
}

void moveInto(Data &data, Data more) {
  data.append(std::make_move_iterator(more.begin()),
              std::make_move_iterator(more.end()));
}

Data forLoop(Machine &machine, scf::ForOp op) {
  Format format = Format::of(op.getInductionVar().getType());
  // With room to spare, no step wraps around.
  auto bound = [&](Value value) {
    const Scalar &given = machine.get(value).scalar;
    given.requireValue();
    APInt number = format.toInteger(given);
    return op.getUnsignedCmp() ? number.zext(format.width + 2)
                               : number.sext(format.width + 2);
  };
  APInt upper = bound(op.getUpperBound()), step = bound(op.getStep());
  if (!step.isStrictlyPositive())
    faultOnStep(toString(step, 10, /*Signed=*/true));
  Data carried = machine.take(op.getInitArgs());
  for (APInt at = bound(op.getLowerBound()); at.slt(upper); at += step) {
    Data arguments = {Format::fromInteger(at.trunc(format.width))};
    moveInto(arguments, std::move(carried));
    carried = machine.run(op.getRegion(), std::move(arguments));
    if (!(op.getUnsignedCmp() ? (at + step).isIntN(format.width)
                              : (at + step).isSignedIntN(format.width)))
      fault("steps past the largest value of its variable's type");
  }
  return carried;
}

Data whileLoop(Machine &machine, scf::WhileOp op) {
  Data carried = machine.take(op.getInits());
  while (true) {
    carried = machine.run(op.getBefore(), std::move(carried));
    bool again = carried[0].scalar.known();
    carried.erase(carried.begin());
    if (!again)
      return carried;
    carried = machine.run(op.getAfter(), std::move(carried));
  }
}

/// Every iteration sees the outputs as they were before the loop, and writes to
/// copies, which `sharedOutputs` holds for its `parallel_insert_slice`s.
Data forall(Machine &machine, scf::ForallOp op) {
  Data before = machine.get(op.getOutputs()), results;
  for (auto [output, argument] : llvm::zip(before, op.getRegionOutArgs())) {
    results.push_back(output.view.copy());
    machine.sharedOutputs[argument].push_back(results.back().view);
  }
  forEachIteration(machine.integers(op.getMixedLowerBound()),
                   machine.integers(op.getMixedUpperBound()),
                   machine.integers(op.getMixedStep()), [&](Data arguments) {
                     arguments.append(before);
                     machine.run(op.getRegion(), std::move(arguments));
                   });
  for (Value argument : op.getRegionOutArgs())
    machine.sharedOutputs[argument].pop_back();
  return results;
}

Data parallel(Machine &machine, scf::ParallelOp op) {
  Data totals = machine.get(op.getInitVals());
  auto reducers = op.getBody()->getTerminator()->getRegions();
  forEachIteration(
      machine.integers(op.getLowerBound()),
      machine.integers(op.getUpperBound()), machine.integers(op.getStep()),
      [&](Data arguments) {
        Data values = machine.run(op.getRegion(), std::move(arguments));
        for (auto [total, value, reducer] : llvm::zip(totals, values, reducers))
          total = machine.run(reducer, {total, value})[0];
      });
  return totals;
}

Data indexSwitch(Machine &machine, scf::IndexSwitchOp op) {
  for (auto [value, region] : llvm::zip(op.getCases(), op.getCaseRegions()))
    if (value == machine.integer(op.getArg()))
      return machine.run(region, {});
  return machine.run(op.getDefaultRegion(), {});
}

int64_t least(Machine &machine, AffineMap map, ValueRange operands) {
  Indices values = evaluate(map, machine.integers(operands));
  return *llvm::min_element(values);
}

int64_t greatest(Machine &machine, AffineMap map, ValueRange operands) {
  Indices values = evaluate(map, machine.integers(operands));
  return *llvm::max_element(values);
}

Data affineFor(Machine &machine, affine::AffineForOp op) {
  Data carried = machine.take(op.getInits());
  forEachIteration(
      {greatest(machine, op.getLowerBoundMap(), op.getLowerBoundOperands())},
      {least(machine, op.getUpperBoundMap(), op.getUpperBoundOperands())},
      {op.getStepAsInt()}, [&](Data arguments) {
        moveInto(arguments, std::move(carried));
        carried = machine.run(op.getRegion(), std::move(arguments));
      });
  return carried;
}

Data affineParallel(Machine &machine, affine::AffineParallelOp op) {
  Indices lower, upper;
  for (unsigned d = 0; d < op.getNumDims(); ++d) {
    lower.push_back(
        greatest(machine, op.getLowerBoundMap(d), op.getLowerBoundsOperands()));
    upper.push_back(
        least(machine, op.getUpperBoundMap(d), op.getUpperBoundsOperands()));
  }
  auto kinds = op.getReductions().getAsValueRange<arith::AtomicRMWKindAttr>();
  Data totals;
  OpBuilder builder(op.getContext());
  for (auto [kind, type] : llvm::zip(kinds, op.getResultTypes()))
    totals.push_back(constantValue(
        arith::getIdentityValueAttr(kind, type, builder, op.getLoc())));
  forEachIteration(lower, upper, op.getSteps(), [&](Data arguments) {
    Data values = machine.run(op.getRegion(), std::move(arguments));
    for (auto [total, value, kind, type] :
         llvm::zip(totals, values, kinds, op.getResultTypes()))
      total = combine(machine, kind, type, total.scalar, value.scalar);
  });
  return totals;
}

Data affineIf(Machine &machine, affine::AffineIfOp op) {
  IntegerSet set = op.getIntegerSet();
  Indices values = machine.integers(op.getOperands());
  bool holds = true;
  for (auto [expr, equality] :
       llvm::zip(set.getConstraints(), set.getEqFlags())) {
    int64_t value = evaluate(expr, values, set.getNumDims());
    holds &= equality ? value == 0 : value >= 0;
  }
  return machine.run(holds ? op.getThenRegion() : op.getElseRegion(), {});
}

/// The outermost bound of a basis, where there is one, takes no part.
Scalar linearize(Machine &machine, affine::AffineLinearizeIndexOp op) {
  Indices digits = machine.integers(op.getMultiIndex());
  Indices basis = machine.integers(op.getMixedBasis());
  uint64_t index = digits[0];
  for (auto [digit, base] :
       llvm::zip(llvm::drop_begin(digits),
                 ArrayRef(basis).take_back(digits.size() - 1)))
    index = index * base + digit;
  return {int64_t(index)};
}

Data delinearize(Machine &machine, affine::AffineDelinearizeIndexOp op) {
  int64_t rest = machine.integer(op.getLinearIndex());
  Indices basis = machine.integers(op.getMixedBasis());
  Data digits(op.getNumResults());
  for (size_t d = digits.size(); d-- > 1;) {
    int64_t base = basis.pop_back_val();
    if (base <= 0)
      fault("divides by " + Twine(base));
    digits[d] = Scalar{llvm::mod(rest, base)};
    rest = llvm::divideFloorSigned(rest, base);
  }
  digits[0] = Scalar{rest};
  return digits;
}

} // namespace

void addControlOps(Handlers &handlers) {
  using namespace affine;
  handlers.add<func::CallOp>([](Machine &machine, func::CallOp op) {
    return call(machine, functionNamed(machine, op, op.getCalleeAttr()), op);
  });
  handlers.add<func::ConstantOp>([](Machine &machine, func::ConstantOp op) {
    return Scalar::boxing(functionNamed(machine, op, op.getValueAttr()));
  });
  handlers.add<func::CallIndirectOp>([](Machine &machine, auto op) {
    const Scalar &callee = machine.get(op.getCallee()).scalar;
    callee.requireValue();
    return call(machine, *callee.boxed<func::FuncOp>(), op);
  });
  handlers.add<ub::UnreachableOp>([](Machine &, auto) { fault("is reached"); });
  handlers.add<cf::AssertOp>([](Machine &machine, cf::AssertOp op) {
    if (!machine.integer(op.getArg()))
      fault("failed: " + op.getMsg());
  });

  handlers.add<scf::ForOp, forLoop>();
  handlers.add<scf::WhileOp, whileLoop>();
  handlers.add<scf::ForallOp, forall>();
  handlers.add<scf::ParallelOp, parallel>();
  handlers.add<scf::IndexSwitchOp, indexSwitch>();
  handlers.add<scf::IfOp>([](Machine &machine, scf::IfOp op) {
    return machine.run(machine.integer(op.getCondition()) ? op.getThenRegion()
                                                          : op.getElseRegion(),
                       {});
  });
  handlers.add<scf::ExecuteRegionOp, scf::InParallelOp, memref::AllocaScopeOp>(
      [](Machine &machine, auto op) {
        return machine.run(op->getRegion(0), {});
      });
  handlers.add<tensor::ParallelInsertSliceOp>([](Machine &machine, auto op) {
    sliceOf(machine, op, machine.sharedOutputs[op.getDest()].back())
        .assign(machine.view(op.getSource()));
  });

  handlers.add<AffineForOp, affineFor>();
  handlers.add<AffineParallelOp, affineParallel>();
  handlers.add<AffineIfOp, affineIf>();
  handlers.add<AffineLinearizeIndexOp, linearize>();
  handlers.add<AffineDelinearizeIndexOp, delinearize>();
  handlers.add<AffineApplyOp, AffineMinOp>([](Machine &machine, auto op) {
    return Scalar{least(machine, op.getMap(), op->getOperands())};
  });
  handlers.add<AffineMaxOp>([](Machine &machine, AffineMaxOp op) {
    return Scalar{greatest(machine, op.getMap(), op->getOperands())};
  });
}

} // namespace tw::interpreter
