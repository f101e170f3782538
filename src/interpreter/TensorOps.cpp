#include "interpreter/Machine.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tw::interpreter {
namespace {

Scalar runAt(Machine &machine, Region &body, ArrayRef<int64_t> position) {
  Data arguments;
  for (int64_t index : position)
    arguments.push_back(Scalar{index});
  return machine.run(body, std::move(arguments))[0].element();
}

View pad(Machine &machine, tensor::PadOp op) {
  View source = machine.view(op.getSource());
  Indices low = machine.integers(op.getMixedLowPad()), sizes = source.sizes;
  Indices high = machine.integers(op.getMixedHighPad());
  for (size_t d = 0; d < sizes.size(); ++d)
    sizes[d] += low[d] + high[d];
  return View::generate(sizes, [&](ArrayRef<int64_t> at) {
    Indices inside(at);
    for (size_t d = 0; d < at.size(); ++d)
      inside[d] -= low[d];
    return source.contains(inside) ? source.at(inside)
                                   : runAt(machine, op.getRegion(), at);
  });
}

View concat(Machine &machine, tensor::ConcatOp op) {
  Data parts = machine.get(op.getInputs());
  uint64_t axis = op.getDim();
  Indices sizes = parts[0].view.sizes, offsets(sizes.size(), 0);
  for (const Datum &part : llvm::drop_begin(parts))
    sizes[axis] += part.view.sizes[axis];
  View result = View::filled(sizes);
  for (const Datum &part : parts) {
    sizes[axis] = part.view.sizes[axis];
    result.slice(offsets, sizes).assign(part.view);
    offsets[axis] += sizes[axis];
  }
  return result;
}

/// Visits each position of a gather's result or a scatter's source, with the
/// position in `whole` that `indices` gives it.
void forEachIndexed(
    const View &indices, ArrayRef<int64_t> indexed, const View &whole,
    ArrayRef<int64_t> sizes,
    function_ref<void(ArrayRef<int64_t>, ArrayRef<int64_t>)> visit) {
  size_t leading = indices.rank() - 1;
  bool keepsUnits = sizes.size() == leading + whole.rank();
  forEachPosition(sizes, [&](ArrayRef<int64_t> at) {
    Indices position, entry(at.take_front(leading));
    entry.push_back(0);
    size_t next = leading;
    for (size_t d = 0; d < whole.rank(); ++d) {
      if (!llvm::is_contained(indexed, int64_t(d))) {
        position.push_back(at[next++]);
        continue;
      }
      position.push_back(indices.at(entry).known());
      ++entry.back();
      next += keepsUnits;
    }
    visit(at, position);
  });
}

View gather(Machine &machine, tensor::GatherOp op) {
  View source = machine.view(op.getSource()),
       indices = machine.view(op.getIndices());
  Indices sizes(ArrayRef(indices.sizes).drop_back());
  bool keepsUnits =
      size_t(op.getType().getRank()) == sizes.size() + source.rank();
  for (auto [d, size] : llvm::enumerate(source.sizes))
    if (!llvm::is_contained(op.getGatherDims(), int64_t(d)))
      sizes.push_back(size);
    else if (keepsUnits)
      sizes.push_back(1);
  View result = View::filled(sizes);
  forEachIndexed(
      indices, op.getGatherDims(), source, sizes,
      [&](auto at, auto from) { result.cell(at) = source.at(from); });
  return result;
}

View scatter(Machine &machine, tensor::ScatterOp op) {
  View source = machine.view(op.getSource());
  View result = machine.takeForWriting(op.getDest());
  forEachIndexed(machine.view(op.getIndices()), op.getScatterDims(), result,
                 source.sizes,
                 [&](auto at, auto to) { result.cell(to) = source.at(at); });
  return result;
}

Datum retype(Machine &machine, Operation *op) {
  if (op->getNumOperands() != 1 || op->getNumResults() != 1)
    fault("is not known to the interpreter");
  Datum source = machine.get(op->getOperand(0));
  ScalarOp each = machine.binary(arith::BitcastOp::getOperationName(),
                                 op->getOperand(0).getType());
  each.out = Format::of(op->getResult(0).getType());
  // Only a sign is added or dropped, and a memref stays the same one.
  if (each.in.width == each.out.width &&
      each.in.semantics == each.out.semantics)
    return source;
  if (source.isScalar())
    return each(source.scalar, {}, {});
  return View::generate(source.view.sizes, [&](ArrayRef<int64_t> at) {
    return each(source.at(at), {}, {});
  });
}

/// A reshaped memref must share its elements.
View reshape(Machine &machine, Value source, ArrayRef<int64_t> sizes) {
  if (isa<TensorType>(source.getType()))
    return machine.take(source).view.reshaped(sizes);
  std::optional<View> shared = machine.view(source).reshapedInPlace(sizes);
  if (!shared)
    fault("joins dimensions that are not contiguous");
  return *shared;
}

/// What tensors and memrefs have in common.
void addShapeOps(Handlers &handlers) {
  handlers.add<tensor::DimOp, memref::DimOp>([](Machine &machine, auto op) {
    const Indices &sizes = machine.get(op.getSource()).view.sizes;
    int64_t d = machine.integer(op.getIndex());
    if (uint64_t(d) >= sizes.size())
      fault("is out of bounds: there is no dimension " + Twine(d));
    return Scalar{sizes[d]};
  });
  handlers.add<tensor::RankOp, memref::RankOp>([](Machine &machine, auto op) {
    return Scalar{int64_t(machine.view(op->getOperand(0)).rank())};
  });
  handlers.add<tensor::CastOp, memref::CastOp, memref::MemorySpaceCastOp,
               memref::AssumeAlignmentOp>([](Machine &machine, auto op) {
    return machine.take(op->getOperand(0));
  });
  handlers.add<tensor::ExpandShapeOp, memref::ExpandShapeOp>(
      [](Machine &machine, auto op) {
        Builder builder(op);
        Indices sizes = machine.integers(getMixedValues(
            op.getStaticOutputShape(), op.getOutputShape(), builder));
        Indices joined;
        for (const ReassociationIndices &group : op.getReassociationIndices())
          joined.push_back(
              countOf(ArrayRef(sizes).slice(group[0], group.size())));
        requireSameSizes(joined, machine.view(op.getSrc()).sizes);
        return reshape(machine, op.getSrc(), sizes);
      });
  handlers.add<tensor::CollapseShapeOp, memref::CollapseShapeOp>(
      [](Machine &machine, auto op) {
        Indices sizes = machine.view(op.getSrc()).sizes, joined;
        for (const ReassociationIndices &group : op.getReassociationIndices())
          joined.push_back(
              countOf(ArrayRef(sizes).slice(group[0], group.size())));
        return reshape(machine, op.getSrc(), joined);
      });
  handlers.add<tensor::ReshapeOp, memref::ReshapeOp>(
      [](Machine &machine, auto op) {
        View shape = machine.view(op.getShape());
        Indices sizes;
        for (int64_t d = 0; d < shape.sizes[0]; ++d)
          sizes.push_back(shape.at({d}).known());
        return reshape(machine, op.getSource(), sizes);
      });
  handlers.add<tensor::ExtractOp, memref::LoadOp>(
      [](Machine &machine, auto op) {
        return machine.read(machine.get(op->getOperand(0))
                                .view.at(machine.integers(op.getIndices())),
                            op);
      });
}

} // namespace

void addTensorOps(Handlers &handlers) {
  using namespace tensor;
  addShapeOps(handlers);
  handlers.add<arith::ConstantOp, complex::ConstantOp, index::ConstantOp,
               index::BoolConstantOp>(
      [](Machine &, auto op) { return constantValue(op.getValueAttr()); });
  handlers.add<index::SizeOfOp>([](Machine &, auto) { return Scalar(64); });
  handlers.add<ub::PoisonOp>([](Machine &machine, ub::PoisonOp op) -> Datum {
    auto shaped = dyn_cast<ShapedType>(op.getType());
    if (!shaped)
      return machine.undefined(op);
    return View::filled(shaped.getShape(), machine.undefined(op));
  });
  handlers.add<EmptyOp>([](Machine &machine, EmptyOp op) {
    return View::filled(machine.extents(op.getType(), op.getDynamicSizes()),
                        machine.undefined(op));
  });
  handlers.add<SplatOp>([](Machine &machine, SplatOp op) {
    return View::filled(machine.extents(op.getType(), op.getDynamicSizes()),
                        machine.get(op.getInput()).element());
  });
  handlers.add<GenerateOp>([](Machine &machine, GenerateOp op) {
    return View::generate(
        machine.extents(op.getType(), op.getDynamicExtents()),
        [&](ArrayRef<int64_t> at) { return runAt(machine, op.getBody(), at); });
  });
  handlers.add<BitcastOp, UnrealizedConversionCastOp>(
      [](Machine &machine, auto op) { return retype(machine, op); });
  handlers.add<InsertOp>([](Machine &machine, InsertOp op) {
    View result = machine.takeForWriting(op.getDest());
    result.cell(machine.integers(op.getIndices())) =
        machine.get(op.getScalar()).element();
    return result;
  });
  // A slice is copied so that the tensor it came from can be updated in place.
  handlers.add<ExtractSliceOp>([](Machine &machine, ExtractSliceOp op) {
    return sliceOf(machine, op, machine.view(op.getSource())).copy();
  });
  handlers.add<InsertSliceOp>([](Machine &machine, InsertSliceOp op) {
    View result = machine.takeForWriting(op.getDest());
    sliceOf(machine, op, result).assign(machine.view(op.getSource()));
    return result;
  });
  handlers.add<PadOp, pad>();
  handlers.add<ConcatOp, concat>();
  handlers.add<GatherOp, gather>();
  handlers.add<ScatterOp, scatter>();
}

} // namespace tw::interpreter
