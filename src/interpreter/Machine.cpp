#include "interpreter/Machine.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "support/Limits.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::interpreter {
namespace {

constexpr int deepestCall = limits::nesting;

/// The op of `block` after which nothing needs `value`, which `block` defines.
Operation *lastUser(Value value, Block &block) {
  Operation *last = value.getDefiningOp();
  for (Operation *user : value.getUsers()) {
    user = block.findAncestorOpInBlock(*user);
    if (!user)
      return nullptr;
    if (!last || last->isBeforeInBlock(user))
      last = user;
  }
  return last;
}

void requireKnown(Type type) {
  if (auto vector = dyn_cast<VectorType>(type); vector && vector.isScalable())
    fault("has a scalable vector, which the interpreter does not know");
  if (auto shaped = dyn_cast<ShapedType>(type))
    requireKnown(shaped.getElementType());
  else if (!isa<FunctionType>(type))
    Format::of(type);
}

View memrefIn(const Scalar &element) {
  element.requireValue();
  return *element.boxed<View>();
}

/// Roughly what the box of an element takes, if it may have one.
size_t boxBytes(Type element) {
  if (auto vector = dyn_cast<VectorType>(element))
    return sizeof(View) + sizeof(Storage) +
           vector.getNumElements() *
               (sizeof(Scalar) + boxBytes(vector.getElementType()));
  constexpr size_t smallestBox = 48;
  if (element.isInteger() && element.getIntOrFloatBitWidth() > 64)
    return smallestBox + element.getIntOrFloatBitWidth() / 8;
  return isa<ComplexType>(element) ? smallestBox : 0;
}

} // namespace

Handlers::Handlers() {
  for (auto *add : {addControlOps, addTensorOps, addBufferOps, addVectorOps,
                    addVectorAccesses, addLinalgOps})
    add(*this);
}

Handlers::Handler Handlers::find(OperationName name) const {
  return name.hasInterface<linalg::LinalgOp>() ? runStructured
                                               : table.lookup(name.getTypeID());
}

Machine::Machine(const InterpretOptions &options) : options(options) {}

Data Machine::get(ValueRange values) const {
  Data data;
  for (Value value : values)
    data.push_back(get(value));
  return data;
}

Datum Machine::take(Value value) {
  auto byRunningOp = [&](OpOperand &use) {
    return running->op->isAncestor(use.getOwner());
  };
  if (llvm::is_contained(running->dying, value) &&
      llvm::count_if(value.getUses(), byRunningOp) == 1)
    return std::move(frame.find(value)->second);
  return get(value);
}

Data Machine::take(ValueRange values) {
  Data data;
  for (Value value : values)
    data.push_back(take(value));
  return data;
}

View Machine::takeForWriting(Value value) {
  View view = take(value).view;
  return view.storage.use_count() == 1 ? view : view.copy();
}

Indices Machine::integers(ValueRange values) const {
  Indices numbers;
  for (Value value : values)
    numbers.push_back(integer(value));
  return numbers;
}

Indices Machine::integers(ArrayRef<OpFoldResult> values) const {
  Indices numbers;
  for (OpFoldResult each : values)
    numbers.push_back(isa<Value>(each)
                          ? integer(cast<Value>(each))
                          : cast<IntegerAttr>(cast<Attribute>(each)).getInt());
  return numbers;
}

Indices Machine::extents(Type type, ValueRange dynamic) const {
  Indices sizes(cast<ShapedType>(type).getShape());
  auto next = dynamic.begin();
  for (int64_t &size : sizes)
    if (ShapedType::isDynamic(size))
      size = integer(*next++);
  return sizes;
}

void Machine::set(Value value, Datum datum) {
  if (datum.isScalar()) {
    if (auto vector = dyn_cast<VectorType>(value.getType()))
      datum = vectorIn(datum.scalar, vector.getShape());
    else if (isa<BaseMemRefType>(value.getType()))
      datum = memrefIn(datum.scalar);
  } else {
    auto type = cast<ShapedType>(value.getType());
    auto agree = [](int64_t declared, int64_t found) {
      return ShapedType::isDynamic(declared) || declared == found;
    };
    if (type.hasRank() &&
        !llvm::equal(type.getShape(), datum.view.sizes, agree))
      fault("has extents that disagree: " + spell(datum.view.sizes) +
            " is not the shape of its type");
    if (size_t bytes = boxBytes(type.getElementType()))
      requireRoom(countOf(datum.view.sizes), sizeof(Scalar) + bytes);
  }
  frame[value] = std::move(datum);
}

const std::vector<Machine::Step> &Machine::stepsOf(Block &block) {
  auto [entry, isNew] = steps.try_emplace(&block);
  if (!isNew)
    return entry->second;

  DenseMap<Operation *, SmallVector<Value, 2>> dying;
  auto noteDeaths = [&](ValueRange values) {
    for (Value value : values)
      if (isa<TensorType, VectorType, BaseMemRefType>(value.getType()))
        dying[lastUser(value, block)].push_back(value);
  };
  noteDeaths(block.getArguments());
  for (Operation &op : block)
    noteDeaths(op.getResults());

  for (Operation &op : block) {
    Step step{&op, handlers.find(op.getName())};
    step.dying = dying.lookup(&op);
    try {
      for (OpResult result : op.getResults()) {
        requireKnown(result.getType());
        if (!step.handler)
          if (auto each = ScalarOp::of(result, options, originOf(&op)))
            step.arithmetic.push_back(*each);
      }
    } catch (Fault &caught) {
      caught.op = &op;
      throw;
    }
    entry->second.push_back(std::move(step));
  }
  return entry->second;
}

void Machine::runElementwise(const Step &step) {
  static const Datum unused;
  const Datum *operands[3] = {&unused, &unused, &unused};
  for (auto [index, arithmetic] : llvm::enumerate(step.arithmetic)) {
    const View *shaped = nullptr;
    for (OpOperand &operand : step.op->getOpOperands()) {
      const Datum &datum = get(operand.get());
      operands[operand.getOperandNumber()] = &datum;
      if (datum.isScalar())
        continue;
      // A select with one condition picks a whole value, of any size.
      if (arithmetic.selects && operands[0]->isScalar())
        return set(
            step.op->getResult(0),
            get(step.op->getOperand(operands[0]->scalar.known() ? 1 : 2)));
      if (shaped)
        requireSameSizes(shaped->sizes, datum.view.sizes);
      shaped = &datum.view;
    }
    auto compute = [&](ArrayRef<int64_t> position) {
      return arithmetic(operands[0]->at(position), operands[1]->at(position),
                        operands[2]->at(position));
    };
    set(step.op->getResult(index),
        shaped ? Datum(View::generate(shaped->sizes, compute)) : compute({}));
  }
}

void Machine::execute(const Step &step) {
  if (step.handler)
    step.handler(*this, step.op);
  else if (!step.arithmetic.empty())
    runElementwise(step);
  else
    fault("is not known to the interpreter");
}

unsigned Machine::follow(Operation *branch) const {
  if (auto conditional = dyn_cast<cf::CondBranchOp>(branch))
    return integer(conditional.getCondition()) ? 0 : 1;
  if (auto choice = dyn_cast<cf::SwitchOp>(branch)) {
    const Scalar &given = get(choice.getFlag()).scalar;
    given.requireValue();
    APInt flag = Format::of(choice.getFlag().getType()).toInteger(given);
    if (std::optional<DenseIntElementsAttr> cases = choice.getCaseValues())
      for (auto [index, value] : llvm::enumerate(*cases))
        if (value == flag)
          return index + 1;
  } else if (!isa<cf::BranchOp>(branch)) {
    fault("is not known to the interpreter");
  }
  return 0;
}

Data Machine::run(Region &region, Data passed) {
  llvm::SaveAndRestore outer(running);
  for (Block *block = region.empty() ? nullptr : &region.front(); block;) {
    for (auto [argument, datum] : llvm::zip(block->getArguments(), passed))
      set(argument, std::move(datum));
    passed.clear();
    for (const Step &step : stepsOf(*std::exchange(block, nullptr))) {
      running = &step;
      try {
        if (step.op->getNumSuccessors()) {
          unsigned taken = follow(step.op);
          block = step.op->getSuccessor(taken);
          passed = take(cast<BranchOpInterface>(step.op)
                            .getSuccessorOperands(taken)
                            .getForwardedOperands());
        } else if (!step.handler &&
                   step.op->hasTrait<OpTrait::IsTerminator>()) {
          passed = take(step.op->getOperands());
        } else {
          execute(step);
        }
      } catch (Fault &caught) {
        if (!caught.op)
          caught.op = step.op;
        throw;
      }
      for (Value value : step.dying)
        frame.erase(value);
    }
  }
  return passed;
}

Data Machine::call(func::FuncOp function, Data arguments) {
  llvm::SaveAndRestore depth(callDepth, callDepth + 1);
  if (callDepth > deepestCall)
    fault("is nested in more than " + Twine(deepestCall) + " calls");
  DenseMap<Value, Datum> callers =
      std::exchange(frame, DenseMap<Value, Datum>());
  Data results = run(function.getBody(), std::move(arguments));
  frame = std::move(callers);
  return results;
}

uint32_t Machine::originOf(Operation *source, Operation *reader) {
  auto [entry, isNew] = originIds.try_emplace({source, reader}, origins.size());
  if (isNew)
    origins.push_back({source, reader});
  return entry->second;
}

void Machine::print(Value value) {
  const Datum &datum = get(value);
  printed.emplace_back(datum.isScalar() ? datum : datum.view.copy(),
                       value.getType());
}

void Machine::countIterations(size_t count) {
  iterations += count;
  if (options.progress)
    options.progress(iterations,
                     iterations <= expectedIterations ? expectedIterations : 0);
}

int64_t evaluate(AffineExpr expr, ArrayRef<int64_t> values,
                 unsigned dimensions) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dimension = dyn_cast<AffineDimExpr>(expr))
    return values[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return values[dimensions + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  int64_t a = evaluate(binary.getLHS(), values, dimensions);
  int64_t b = evaluate(binary.getRHS(), values, dimensions);
  if (expr.getKind() == AffineExprKind::Add)
    return uint64_t(a) + uint64_t(b);
  if (expr.getKind() == AffineExprKind::Mul)
    return uint64_t(a) * uint64_t(b);
  if (b <= 0)
    fault("divides by " + Twine(b) + " in an affine map");
  if (expr.getKind() == AffineExprKind::Mod)
    return llvm::mod(a, b);
  return expr.getKind() == AffineExprKind::FloorDiv
             ? llvm::divideFloorSigned(a, b)
             : llvm::divideCeilSigned(a, b);
}

Indices evaluate(AffineMap map, ArrayRef<int64_t> values) {
  Indices results;
  for (AffineExpr expr : map.getResults())
    results.push_back(evaluate(expr, values, map.getNumDims()));
  return results;
}

} // namespace tw::interpreter
