// The vector ops that rearrange or combine lanes.
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "interpreter/Machine.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

namespace tw::interpreter {
namespace {

using namespace vector;
using Position = ArrayRef<int64_t>;

Position shapeOf(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  return type ? type.getShape() : Position();
}

View asView(const Datum &datum) {
  return datum.isScalar() ? View::filled({}, datum.scalar) : datum.view;
}

/// `view` as the value of `result`, which may be a scalar.
Datum asResult(View view, Value result) {
  return isa<VectorType>(result.getType()) ? Datum(std::move(view))
                                           : view.at({});
}

Indices numbersOf(ArrayAttr attribute) {
  Indices numbers;
  for (auto each : attribute.getAsRange<IntegerAttr>())
    numbers.push_back(each.getInt());
  return numbers;
}

ScalarOp combiner(Machine &machine, CombiningKind kind, Type type) {
  std::string name = ("arith." + stringifyEnum(kind)).str();
  if (kind == CombiningKind::ADD || kind == CombiningKind::MUL)
    name += Format::of(type).semantics ? 'f' : 'i';
  else if (name.back() != 'f' && name.back() != 'i')
    name += 'i';
  return machine.binary(name, type);
}

View broadcast(Machine &machine, BroadcastOp op) {
  View source = asView(machine.get(op.getSource()));
  return View::generate(shapeOf(op), [&](Position at) {
    Indices from(at.take_back(source.rank()));
    for (auto [index, size] : llvm::zip_equal(from, source.sizes))
      index %= size;
    return source.at(from);
  });
}

View shuffle(Machine &machine, ShuffleOp op) {
  View a = machine.view(op.getV1()), b = machine.view(op.getV2());
  if (a.rank() == 0)
    a = a.reshaped({1}), b = b.reshaped({1});
  return View::generate(shapeOf(op), [&](Position at) {
    Indices from(at);
    from[0] = op.getMask()[at[0]];
    if (from[0] < 0)
      return machine.undefined(op);
    if (from[0] < a.sizes[0])
      return a.at(from);
    from[0] -= a.sizes[0];
    return b.at(from);
  });
}

View bitcast(Machine &machine, BitCastOp op) {
  View source = machine.view(op.getSource()).copy();
  View result = View::filled(shapeOf(op));
  std::vector<Scalar> &cells = result.storage->cells;
  cells = regroup(source.storage->cells, Format::of(op.getSourceVectorType()),
                  Format::of(op.getType()), cells.size());
  return result;
}

/// Combines the active lanes of `source` along `reduced` into `start`, if any.
Datum reduce(Machine &machine, Operation *op, CombiningKind kind, Value start,
             Position reduced) {
  View source = machine.view(op->getOperand(0));
  Value result = op->getResult(0);
  ScalarOp combine = combiner(machine, kind, result.getType());
  View totals = start ? asView(machine.get(start)).copy()
                      : View::filled({}, machine.undefined(op));
  bool started = bool(start);
  forEachPosition(source.sizes, [&](Position at) {
    if (!isActive(machine, op, at))
      return;
    Indices kept;
    for (auto [d, index] : llvm::enumerate(at))
      if (!llvm::is_contained(reduced, int64_t(d)))
        kept.push_back(index);
    Scalar &total = totals.cell(kept);
    total = std::exchange(started, true) ? combine(total, source.at(at), {})
                                         : source.at(at);
  });
  if (!started && kind == CombiningKind::ADD)
    return Scalar{};
  return asResult(totals, result);
}

Datum contract(Machine &machine, ContractionOp op) {
  View a = machine.view(op.getLhs()), b = machine.view(op.getRhs());
  View totals = asView(machine.get(op.getAcc())).copy();
  SmallVector<AffineMap, 4> maps = op.getIndexingMapsArray();
  ScalarOp combine = combiner(machine, op.getKind(), op.getType()),
           multiply = combiner(machine, CombiningKind::MUL, op.getType());
  SmallVector<int64_t> extents;
  op.getIterationBounds(extents);
  forEachPosition(extents, [&](Position at) {
    if (!isActive(machine, op, at))
      return;
    Scalar &total = totals.cell(evaluate(maps[2], at));
    total = combine(
        total,
        multiply(a.at(evaluate(maps[0], at)), b.at(evaluate(maps[1], at)), {}),
        {});
  });
  return asResult(totals, op);
}

View outerProduct(Machine &machine, OuterProductOp op) {
  Datum a = machine.get(op.getLhs()), b = machine.get(op.getRhs());
  ScalarOp combine = combiner(machine, op.getKind(), op.getType()),
           multiply = combiner(machine, CombiningKind::MUL, op.getType());
  return View::generate(shapeOf(op), [&](Position at) {
    Scalar product = multiply(a.at(at.take_front()), b.at(at.take_back()), {});
    if (!op.getAcc())
      return product;
    Scalar total = machine.get(op.getAcc()).at(at);
    return isActive(machine, op, at) ? combine(total, product, {}) : total;
  });
}

Data scan(Machine &machine, ScanOp op) {
  View source = machine.view(op.getSource());
  View last = machine.view(op.getInitialValue()).copy();
  View result = View::filled(source.sizes);
  ScalarOp combine = combiner(machine, op.getKind(), op.getSourceType());
  uint64_t axis = op.getReductionDim();
  forEachPosition(source.sizes, [&](Position at) {
    Indices line(at), before(at);
    line.erase(line.begin() + axis);
    Scalar &total = last.cell(line);
    if (before[axis]-- > 0)
      total = combine(total, source.at(op.getInclusive() ? at : before), {});
    else if (op.getInclusive())
      total = source.at(at);
    result.cell(at) = total;
  });
  return {result, last};
}

View maskUpTo(Position shape, Position bounds) {
  return View::generate(shape, [&](Position at) {
    return Scalar::ofFlag(at.empty() ? bounds[0] > 0
                                     : llvm::equal(at, bounds, std::less()));
  });
}

void addRearrangements(Handlers &handlers) {
  handlers.add<BroadcastOp, broadcast>();
  handlers.add<ShuffleOp, shuffle>();
  handlers.add<BitCastOp, bitcast>();
  handlers.add<ShapeCastOp>([](Machine &machine, ShapeCastOp op) {
    return machine.view(op.getSource()).reshaped(shapeOf(op));
  });
  handlers.add<TransposeOp>([](Machine &machine, TransposeOp op) {
    return machine.view(op.getVector()).permuted(op.getPermutation());
  });
  handlers.add<ExtractOp>([](Machine &machine, ExtractOp op) {
    return asResult(machine.view(op.getSource())
                        .part(machine.integers(op.getMixedPosition())),
                    op);
  });
  handlers.add<InsertOp>([](Machine &machine, InsertOp op) {
    View result = machine.takeForWriting(op.getDest());
    result.part(machine.integers(op.getMixedPosition()))
        .assign(asView(machine.get(op.getValueToStore())));
    return result;
  });
  handlers.add<ExtractStridedSliceOp>([](Machine &machine, auto op) {
    View source = machine.view(op.getSource());
    Indices offsets = numbersOf(op.getOffsets());
    offsets.resize(source.rank(), 0);
    return source.slice(offsets, shapeOf(op));
  });
  handlers.add<InsertStridedSliceOp>([](Machine &machine, auto op) {
    View part = machine.view(op.getValueToStore());
    View result = machine.takeForWriting(op.getDest());
    Indices sizes(result.rank() - part.rank(), 1);
    sizes.append(part.sizes);
    result.slice(numbersOf(op.getOffsets()), sizes)
        .assign(part.reshaped(sizes));
    return result;
  });
  handlers.add<FromElementsOp, tensor::FromElementsOp>(
      [](Machine &machine, auto op) {
        unsigned next = 0;
        return View::generate(op.getType().getShape(), [&](Position) {
          return machine.get(op->getOperand(next++)).element();
        });
      });
  handlers.add<ToElementsOp>([](Machine &machine, ToElementsOp op) {
    View source = machine.view(op.getSource()).copy();
    return Data(source.storage->cells.begin(), source.storage->cells.end());
  });
  handlers.add<InterleaveOp>([](Machine &machine, InterleaveOp op) {
    View a = machine.view(op.getLhs()), b = machine.view(op.getRhs());
    Indices pairs = a.sizes;
    pairs.push_back(2);
    auto lane = [&](Position at) {
      return (at.back() ? b : a).at(at.drop_back());
    };
    return View::generate(pairs, lane).reshaped(shapeOf(op));
  });
  handlers.add<DeinterleaveOp>([](Machine &machine, DeinterleaveOp op) -> Data {
    View source = machine.view(op.getSource());
    Indices even(source.rank(), 0), odd = even, steps(source.rank(), 1);
    odd.back() = 1;
    steps.back() = 2;
    Position sizes = shapeOf(op.getRes1());
    return {source.slice(even, sizes, steps), source.slice(odd, sizes, steps)};
  });
}

} // namespace

bool isActive(const Machine &machine, Operation *op, Position lane) {
  auto mask = dyn_cast<MaskOp>(op->getParentOp());
  return !mask || machine.get(mask.getMask()).at(lane).known();
}

void addVectorOps(Handlers &handlers) {
  addRearrangements(handlers);
  handlers.add<ContractionOp, contract>();
  handlers.add<OuterProductOp, outerProduct>();
  handlers.add<ScanOp, scan>();
  handlers.add<ReductionOp>([](Machine &machine, ReductionOp op) {
    return reduce(machine, op, op.getKind(), op.getAcc(), {0});
  });
  handlers.add<MultiDimReductionOp>([](Machine &machine, auto op) {
    return reduce(machine, op, op.getKind(), op.getAcc(),
                  op.getReductionDims());
  });
  handlers.add<StepOp>([](Machine &, StepOp op) {
    return View::generate(shapeOf(op),
                          [](Position at) { return Scalar{at[0]}; });
  });
  handlers.add<ConstantMaskOp>([](Machine &, ConstantMaskOp op) {
    return maskUpTo(shapeOf(op), op.getMaskDimSizes());
  });
  handlers.add<CreateMaskOp>([](Machine &machine, CreateMaskOp op) {
    return maskUpTo(shapeOf(op), machine.integers(op.getOperands()));
  });
  handlers.add<MaskOp>([](Machine &machine, MaskOp op) {
    Data results = machine.run(op.getMaskRegion(), {});
    if (op.hasPassthru())
      results[0] = View::generate(results[0].view.sizes, [&](Position at) {
        return machine.get(op.getMask()).at(at).known()
                   ? results[0].at(at)
                   : machine.get(op.getPassthru()).at(at);
      });
    return results;
  });
  handlers.add<PrintOp>([](Machine &machine, PrintOp op) {
    if (op.getSource())
      machine.print(op.getSource());
  });
}

} // namespace tw::interpreter
