#include "host/ParallelLoops.h"
#include "analysis/Independence.h"
#include "codegen/Runtime.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace tw {
namespace {

using Graphs = DenseMap<StringRef, const Graph *>;

bool isWorthThreads(Operation *loop, const Graphs &graphs) {
  Symbols symbols;
  Storage storage(symbols);
  SmallVector<Effect> effects;
  bool callsGraph = false;
  loop->getRegion(0).walk([&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    const Graph *graph = call ? graphs.lookup(call.getCallee()) : nullptr;
    callsGraph |= graph != nullptr;
    if (graph) {
      for (const Tensor &tensor : graph->tensors)
        if (tensor.role == Tensor::Input || tensor.role == Tensor::Output)
          effects.push_back(
              {op->getOperand(tensor.argument), tensor.role == Tensor::Output});
    } else if (!isa<cf::AssertOp>(op) &&
               !op->hasTrait<OpTrait::IsTerminator>()) {
      effects.append(storage.ownEffectsOf(op));
    }
  });
  return callsGraph && tripsAreIndependent(loop, effects, symbols, storage);
}

bool usesOnlyPlainValues(Operation *loop) {
  LLVMTypeConverter converter(loop->getContext());
  llvm::SetVector<Value> used;
  getUsedValuesDefinedAbove(loop->getRegions(), used);
  return llvm::all_of(used, [&](Value value) {
    auto buffer = dyn_cast<MemRefType>(value.getType());
    return (!buffer || buffer.isStrided()) &&
           converter.convertType(value.getType());
  });
}

Value castTo(ImplicitLocOpBuilder &b, Type type, Value value) {
  return type == value.getType()
             ? value
             : UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

/// One loop, as a function of the trip's number and a call of the runtime.
class TripOutliner {
public:
  explicit TripOutliner(LoopLikeOpInterface loop)
      : loop(loop), b(loop.getLoc(), loop), converter(b.getContext()),
        pointer(LLVM::LLVMPointerType::get(b.getContext())) {}

  void run(StringRef name) {
    Value trips = spellOutInductions();
    Region &body = loop->getRegion(0);
    llvm::SetVector<Value> used;
    getUsedValuesDefinedAbove(body, used);
    SmallVector<Value> constants, captured;
    for (Value value : used)
      (matchPattern(value, m_Constant()) ? constants : captured)
          .push_back(value);
    auto fields = llvm::map_to_vector(captured, [&](Value value) {
      return converter.convertType(value.getType());
    });

    auto record = LLVM::LLVMStructType::getLiteral(b.getContext(), fields);

    func::FuncOp trip = makeFunction(name);
    Value loaded = LLVM::LoadOp::create(b, record, trip.getArgument(0));
    for (auto [position, value] : llvm::enumerate(captured))
      replaceAllUsesInRegionWith(
          value,
          castTo(b, value.getType(),
                 LLVM::ExtractValueOp::create(b, loaded, position)),
          body);
    for (Value value : constants)
      replaceAllUsesInRegionWith(
          value, b.clone(*value.getDefiningOp())->getResult(0), body);
    body.getArguments().back().replaceAllUsesWith(
        arith::IndexCastOp::create(b, b.getIndexType(), trip.getArgument(2)));
    body.front().getTerminator()->erase();
    trip.front().getOperations().splice(trip.front().end(),
                                        body.front().getOperations());
    b.setInsertionPointToEnd(&trip.front());
    func::ReturnOp::create(b);

    Value slots = store(record, captured);
    Value address = func::ConstantOp::create(b, trip.getFunctionType(), name);
    callRuntime(b, b.getLoc(), loop->getParentOfType<ModuleOp>(), "twRunTrips",
                nullptr,
                {castTo(b, pointer, address), slots,
                 arith::IndexCastOp::create(b, b.getI64Type(), trips)});
    loop.erase();
  }

private:
  /// Computes the induction variables from one more argument of the body, which
  /// counts all the trips. Gives their number.
  Value spellOutInductions() {
    auto values = [&](const std::optional<SmallVector<OpFoldResult>> &mixed) {
      return getValueOrCreateConstantIndexOp(b, b.getLoc(), *mixed);
    };
    SmallVector<Value> starts = values(loop.getLoopLowerBounds()),
                       ends = values(loop.getLoopUpperBounds()),
                       steps = values(loop.getLoopSteps()), counts;
    Value zero = arith::ConstantIndexOp::create(b, 0),
          trips = arith::ConstantIndexOp::create(b, 1);
    for (auto [start, end, step] : llvm::zip_equal(starts, ends, steps)) {
      Value count = b.createOrFold<arith::CeilDivSIOp>(
          b.createOrFold<arith::SubIOp>(end, start), step);
      counts.push_back(b.createOrFold<arith::MaxSIOp>(count, zero));
      trips = b.createOrFold<arith::MulIOp>(trips, counts.back());
    }
    Block &body = loop->getRegion(0).front();
    Value rest = body.addArgument(b.getIndexType(), b.getLoc());
    b.setInsertionPointToStart(&body);
    for (size_t depth = counts.size(); depth-- > 0;) {
      Value position = arith::RemUIOp::create(b, rest, counts[depth]);
      rest = arith::DivUIOp::create(b, rest, counts[depth]);
      body.getArgument(depth).replaceAllUsesWith(arith::AddIOp::create(
          b, starts[depth], arith::MulIOp::create(b, position, steps[depth])));
    }
    return trips;
  }

  /// An empty `TwKernel`, with the builder inside it.
  func::FuncOp makeFunction(StringRef name) {
    b.setInsertionPoint(loop->getParentOfType<func::FuncOp>());
    auto trip = func::FuncOp::create(
        b, name,
        b.getFunctionType({pointer, pointer, b.getI64Type(), b.getI64Type()},
                          {}));
    trip.setPrivate();
    b.setInsertionPointToStart(trip.addEntryBlock());
    return trip;
  }

  /// Leaves the builder before the loop.
  Value store(LLVM::LLVMStructType record, ArrayRef<Value> captured) {
    // Inside another loop, each trip would take more of the stack.
    b.setInsertionPointToStart(&loop->getParentOfType<func::FuncOp>().front());
    Value slots = LLVM::AllocaOp::create(
        b, pointer, record, arith::ConstantIntOp::create(b, 1, 64));
    b.setInsertionPoint(loop);
    Value all = LLVM::PoisonOp::create(b, record);
    for (auto [position, value, field] :
         llvm::enumerate(captured, record.getBody()))
      all = LLVM::InsertValueOp::create(b, all, castTo(b, field, value),
                                        position);
    LLVM::StoreOp::create(b, all, slots);
    return slots;
  }

  LoopLikeOpInterface loop;
  ImplicitLocOpBuilder b;
  LLVMTypeConverter converter;
  Type pointer;
};

} // namespace

void threadParallelLoops(ModuleOp module, const Outlines &outlines) {
  Graphs graphs;
  for (const Outlined &outlined : outlines.graphs)
    graphs[func::FuncOp(outlined.function).getSymName()] = outlined.graph.get();
  SmallVector<LoopLikeOpInterface> loops;
  module.walk<WalkOrder::PreOrder>([&](LoopLikeOpInterface loop) {
    if (!isa<scf::ForallOp, scf::ParallelOp>(*loop) ||
        loop->getNumResults() > 0 || !isWorthThreads(loop, graphs) ||
        !usesOnlyPlainValues(loop))
      return WalkResult::advance();
    loops.push_back(loop);
    return WalkResult::skip();
  });
  for (auto [number, loop] : llvm::enumerate(loops))
    TripOutliner(loop).run("tw.trip." + std::to_string(number));
}

} // namespace tw
