#include "script/LoopNest.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tw {
namespace {

using Loop = RootLoops::Loop;

Operation *buildLoop(IndexBuilder &builder, ArrayRef<Loop> loops,
                     Tiling::Form form, ArrayAttr mapping) {
  bool counts = form == Tiling::Form::CountingForall;
  SmallVector<Index> starts(loops.size()), ends, steps;
  for (const Loop &loop : loops) {
    ends.push_back(counts ? loop.counter.trips : loop.extent);
    steps.push_back(counts ? 1 : loop.step);
  }
  auto values = [&](ArrayRef<Index> indices) {
    return llvm::map_to_vector(
        indices, [&](const Index &index) { return builder.value(index); });
  };
  LoopLikeOpInterface op;
  if (form == Tiling::Form::For) {
    SmallVector<Value> bounds = values({starts[0], ends[0], steps[0]});
    op = builder.create<scf::ForOp>(bounds[0], bounds[1], bounds[2]);
  } else if (form == Tiling::Form::Parallel) {
    SmallVector<Value> from = values(starts), to = values(ends);
    op = builder.create<scf::ParallelOp>(from, to, values(steps));
  } else {
    SmallVector<OpFoldResult> to = builder.folded(ends);
    op = builder.create<scf::ForallOp>(
        builder.folded(starts), to, builder.folded(steps), ValueRange(),
        mapping && !mapping.empty() ? std::optional(mapping) : std::nullopt);
  }
  SmallVector<Value> inductions = *op.getLoopInductionVars();
  for (auto [loop, induction, step] : llvm::zip_equal(loops, inductions, steps))
    builder.symbols.bind(loop.counter, induction, step);
  return op;
}

/// Moves the body to a loop with more results, which keeps its values alive.
Operation *addResults(RewriterBase &rewriter, Operation *loop,
                      ValueRange inits) {
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(loop);
  SmallVector<Type> types(loop->getResultTypes());
  llvm::append_range(types, inits.getTypes());
  Operation *wider = rewriter.insert(Operation::create(
      loop->getLoc(), loop->getName(), types, loop->getOperands(),
      loop->getDiscardableAttrDictionary(), loop->getPropertiesStorage(),
      /*successors=*/{}, /*numRegions=*/1));
  Region &region = wider->getRegion(0);
  rewriter.inlineRegionBefore(loop->getRegion(0), region, region.end());
  if (auto forall = dyn_cast<scf::ForallOp>(wider))
    forall.getOutputsMutable().append(inits);
  else
    cast<scf::ForOp>(wider).getInitArgsMutable().append(inits);
  for (Value init : inits)
    region.addArgument(init.getType(), loop->getLoc());
  rewriter.replaceOp(loop, wider->getResults().drop_back(inits.size()));
  return wider;
}

void alsoYield(Operation *loop, ValueRange values) {
  if (auto sequential = dyn_cast<scf::ForOp>(loop))
    cast<scf::YieldOp>(sequential.getBody()->getTerminator())
        .getResultsMutable()
        .append(values);
}

} // namespace

LoopNest LoopNest::build(IndexBuilder &builder, const RootLoops &plan,
                         const Tiling &tiling) {
  // With all the bounds in front, the nest is perfect.
  if (tiling.form == Tiling::Form::For || tiling.form == Tiling::Form::Parallel)
    for (const Loop &loop : plan.loops)
      for (const Index &bound : {Index(0), loop.extent, loop.step})
        builder.value(bound);
  LoopNest nest;
  OpBuilder::InsertionGuard guard(builder.rewriter);

  for (ArrayRef<Loop> rest = plan.loops; !rest.empty();) {
    Tiling::Form form = tiling.form;
    size_t count = form == Tiling::Form::For ? 1 : rest.size();
    if (form == Tiling::Form::Parallel) {
      count = rest.take_until(std::mem_fn(&Loop::isCarried)).size();
      if (count == 0)
        form = Tiling::Form::For, count = 1;
    }
    nest.loops.push_back(
        buildLoop(builder, rest.take_front(count), form, tiling.mapping));
    builder.rewriter.setInsertionPoint(nest.body()->getTerminator());
    rest = rest.drop_front(count);
  }
  return nest;
}

LoopNest LoopNest::around(ArrayRef<Operation *> ops, Operation *container) {
  Operation *common = nullptr;
  for (Operation *op : ops)
    for (common = common ? common : op->getParentOp();
         !common->isProperAncestor(op);)
      common = common->getParentOp();
  LoopNest nest;
  for (; common && container->isAncestor(common);
       common = common->getParentOp()) {
    if (isScfLoop(common))
      nest.loops.insert(nest.loops.begin(), common);
    else
      nest.loops.clear();
  }
  return nest;
}

Block *LoopNest::bodyAt(unsigned depth) const {
  size_t counters = 0;
  for (Operation *loop : loops) {
    counters += cast<LoopLikeOpInterface>(loop).getLoopInductionVars()->size();
    if (counters >= depth)
      return &loop->getRegion(0).front();
  }
  return body();
}

Sweep LoopNest::sweep(Symbols &symbols) const {
  Sweep sweep{symbols, {}, loops.front()};
  for (Operation *loop : loops)
    sweep.counters.append(symbols.countersOf(loop));
  return sweep;
}

bool LoopNest::canCarry() const {
  return llvm::all_of(llvm::drop_end(loops), llvm::IsaPred<scf::ForOp>) &&
         isa<scf::ForOp, scf::ForallOp>(loops.back());
}

SmallVector<Value> LoopNest::carry(RewriterBase &rewriter, ValueRange inits) {
  SmallVector<Value> carried(inits);
  Operation *outer = nullptr;
  for (Operation *&loop : loops) {
    loop = addResults(rewriter, loop, carried);
    if (outer)
      alsoYield(outer, loop->getResults().take_back(carried.size()));
    llvm::copy(loop->getRegion(0).getArguments().take_back(carried.size()),
               carried.begin());
    outer = loop;
  }
  alsoYield(outer, carried);
  return carried;
}

void LoopNest::store(IndexBuilder &builder, Value tile, Value carried,
                     const Box &box) const {
  if (auto forall = dyn_cast<scf::ForallOp>(loops.back())) {
    auto [offsets, sizes, strides] = builder.folded(box, carried);
    OpBuilder::InsertionGuard guard(builder.rewriter);
    builder.rewriter.setInsertionPointToEnd(forall.getTerminator().getBody());
    builder.create<tensor::ParallelInsertSliceOp>(tile, carried, offsets, sizes,
                                                  strides);
    return;
  }
  cast<scf::ForOp>(loops.back())
      .getTiedLoopYieldedValue(cast<BlockArgument>(carried))
      ->set(builder.insert(tile, carried, box));
}

bool mayBeOverwritten(Value tile) {
  return llvm::any_of(tile.getUses(), [](OpOperand &use) {
    auto styled = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
    return styled ? styled.isDpsInit(&use)
                  : isTensorView(use.getOwner()) || isScfLoop(use.getOwner());
  });
}

std::optional<CarriedTensor> traceResult(Operation *loop, unsigned result) {
  CarriedTensor tensor;
  Value yielded;
  while (isa_and_nonnull<scf::ForOp, scf::ForallOp>(loop)) {
    tensor.nest.loops.push_back(loop);
    tensor.inside = cast<LoopLikeOpInterface>(loop).getRegionIterArgs()[result];
    auto sequential = dyn_cast<scf::ForOp>(loop);
    yielded = sequential ? sequential.getYieldedValues()[result] : Value();
    loop = yielded ? yielded.getDefiningOp() : nullptr;
    if (!isa_and_nonnull<scf::ForOp, scf::ForallOp>(loop))
      break;
    result = cast<OpResult>(yielded).getResultNumber();
    if (!tensor.inside.hasOneUse() || !yielded.hasOneUse() ||
        loop->getBlock() != tensor.nest.body() ||
        cast<LoopLikeOpInterface>(loop).getInits()[result] != tensor.inside)
      return std::nullopt;
  }
  if (tensor.nest.loops.empty())
    return std::nullopt;

  for (OpOperand &use : tensor.inside.getUses()) {
    Operation *user = use.getOwner();
    bool isStore =
        use.getOperandNumber() == 1 &&
        (yielded ? isa<tensor::InsertSliceOp>(user) &&
                       user->getResult(0) == yielded && yielded.hasOneUse()
                 : isa<tensor::ParallelInsertSliceOp>(user));
    if (isa<tensor::ExtractSliceOp>(user))
      tensor.loads.push_back(cast<OffsetSizeAndStrideOpInterface>(user));
    else if (isStore && !tensor.store)
      tensor.store = cast<OffsetSizeAndStrideOpInterface>(user);
    else if (!isa<tensor::DimOp>(user))
      return std::nullopt;
  }
  if (!tensor.store || !tensor.store.hasUnitStride())
    return std::nullopt;
  return tensor;
}

} // namespace tw
