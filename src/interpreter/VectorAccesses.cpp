// The vector ops that read and write tensors and buffers.
#include "interpreter/Machine.h"
#include "interpreter/Windows.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace tw::interpreter {
namespace {

using namespace vector;
using Position = ArrayRef<int64_t>;

/// Gives the element that a lane touches, or nothing where it is masked off.
using Addressing = std::function<std::optional<Indices>(Position lane)>;

/// The last dimensions of a vector that lie within one element of `base`.
Position elementShape(Value base) {
  auto vector = dyn_cast<VectorType>(getElementTypeOrSelf(base));
  return vector ? vector.getShape() : Position();
}

bool holdsVectors(Value base) {
  return isa<VectorType>(getElementTypeOrSelf(base));
}

View load(Machine &machine, Operation *op, Value base,
          const Addressing &address, const Datum &otherwise = {}) {
  View from = machine.view(base);
  auto type = cast<VectorType>(op->getResult(0).getType());
  Position inner = elementShape(base);
  return View::generate(type.getShape(), [&](Position lane) {
    std::optional<Indices> at = address(lane.drop_back(inner.size()));
    if (!holdsVectors(base))
      return at ? machine.read(from.at(*at), op) : otherwise.at(lane);
    Scalar element = at ? machine.read(from.at(*at), op) : otherwise.element();
    return vectorIn(element, inner).at(lane.take_back(inner.size()));
  });
}

Data store(Machine &machine, Value value, Value base,
           const Addressing &address) {
  View lanes = machine.view(value);
  View to = isa<TensorType>(base.getType()) ? machine.takeForWriting(base)
                                            : machine.view(base);
  to.checkAccess(/*write=*/true);
  Position outer = Position(lanes.sizes).drop_back(elementShape(base).size());
  forEachPosition(outer, [&](Position lane) {
    if (std::optional<Indices> at = address(lane))
      to.put(*at, holdsVectors(base) ? Scalar::boxing(lanes.part(lane))
                                     : lanes.at(lane));
  });
  return {to};
}

/// Lanes lie along the last dimensions, from `start`.
Addressing contiguous(Indices start, Datum mask = Scalar::ofFlag(true)) {
  return [=](Position lane) -> std::optional<Indices> {
    if (!mask.at(lane).known())
      return std::nullopt;
    Indices at = start;
    for (auto [index, step] : llvm::zip(llvm::reverse(at), llvm::reverse(lane)))
      index += step;
    return at;
  };
}

template <typename Op> Addressing masked(Machine &machine, Op op) {
  return contiguous(machine.integers(op.getIndices()),
                    machine.get(op.getMask()));
}

template <typename Op> Addressing mapped(Machine &machine, Op op) {
  return contiguous(
      evaluate(op.getAffineMap(), machine.integers(op.getMapOperands())));
}

/// The active lanes take consecutive elements.
template <typename Op> Addressing compressed(Machine &machine, Op op) {
  return [next = machine.integers(op.getIndices()),
          mask = machine.get(op.getMask())](
             Position lane) mutable -> std::optional<Indices> {
    if (!mask.at(lane).known())
      return std::nullopt;
    Indices at = next;
    ++next.back();
    return at;
  };
}

/// Each lane is some elements past the start, in row-major order.
template <typename Op> Addressing indexed(Machine &machine, Op op) {
  return [&machine, op, sizes = machine.view(op.getBase()).sizes](
             Position lane) mutable -> std::optional<Indices> {
    if (!machine.get(op.getMask()).at(lane).known() ||
        !isActive(machine, op, lane))
      return std::nullopt;
    Indices at = machine.integers(op.getOffsets());
    at.back() += machine.get(op.getIndices()).at(lane).known();
    for (size_t d = at.size(); d-- > 1 && sizes[d] > 0;) {
      at[d - 1] += llvm::divideFloorSigned(at[d], sizes[d]);
      at[d] = llvm::mod(at[d], sizes[d]);
    }
    return at;
  };
}

/// A transfer's mask has the order of the source's dimensions, without those
/// that are broadcast. Lanes past the end of a dimension that is not promised
/// to be in bounds are masked off too.
template <typename Op> Addressing transferred(Machine &machine, Op op) {
  AffineMap map = op.getPermutationMap();
  return [&machine, op, map, start = machine.integers(op.getIndices()),
          sizes = machine.view(op.getBase()).sizes](
             Position lane) mutable -> std::optional<Indices> {
    Indices at = start, maskLane;
    bool inside = true;
    for (unsigned d = 0; d < at.size(); ++d)
      if (std::optional<unsigned> axis =
              map.getResultPosition(getAffineDimExpr(d, op.getContext()))) {
        at[d] += lane[*axis];
        maskLane.push_back(lane[*axis]);
        inside &= op.isDimInBounds(*axis) || at[d] < sizes[d];
      }
    if (maskLane.empty())
      maskLane.push_back(0);
    if (!inside || !isActive(machine, op, maskLane) ||
        (op.getMask() && !machine.get(op.getMask()).at(maskLane).known()))
      return std::nullopt;
    return at;
  };
}

} // namespace

void addVectorAccesses(Handlers &handlers) {
  handlers.add<TypeCastOp>([](Machine &machine, TypeCastOp op) {
    return viewOfLanes(machine.view(op.getMemref()), op.getMemRefType(),
                       op.getResultMemRefType());
  });
  handlers.add<LoadOp>([](Machine &machine, LoadOp op) {
    return load(machine, op, op.getBase(),
                contiguous(machine.integers(op.getIndices())));
  });
  handlers.add<StoreOp>([](Machine &machine, StoreOp op) {
    return store(machine, op.getValueToStore(), op.getBase(),
                 contiguous(machine.integers(op.getIndices())));
  });
  handlers.add<affine::AffineVectorLoadOp>([](Machine &machine, auto op) {
    return load(machine, op, op.getMemRef(), mapped(machine, op));
  });
  handlers.add<affine::AffineVectorStoreOp>([](Machine &machine, auto op) {
    return store(machine, op.getValue(), op.getMemRef(), mapped(machine, op));
  });
  handlers.add<MaskedLoadOp>([](Machine &machine, MaskedLoadOp op) {
    return load(machine, op, op.getBase(), masked(machine, op),
                machine.get(op.getPassThru()));
  });
  handlers.add<MaskedStoreOp>([](Machine &machine, MaskedStoreOp op) {
    return store(machine, op.getValueToStore(), op.getBase(),
                 masked(machine, op));
  });
  handlers.add<ExpandLoadOp>([](Machine &machine, ExpandLoadOp op) {
    return load(machine, op, op.getBase(), compressed(machine, op),
                machine.get(op.getPassThru()));
  });
  handlers.add<CompressStoreOp>([](Machine &machine, CompressStoreOp op) {
    return store(machine, op.getValueToStore(), op.getBase(),
                 compressed(machine, op));
  });
  handlers.add<GatherOp>([](Machine &machine, GatherOp op) {
    return load(machine, op, op.getBase(), indexed(machine, op),
                machine.get(op.getPassThru()));
  });
  handlers.add<ScatterOp>([](Machine &machine, ScatterOp op) {
    return store(machine, op.getValueToStore(), op.getBase(),
                 indexed(machine, op));
  });
  handlers.add<TransferReadOp>([](Machine &machine, TransferReadOp op) {
    return load(machine, op, op.getBase(), transferred(machine, op),
                machine.get(op.getPadding()));
  });
  handlers.add<TransferWriteOp>([](Machine &machine, TransferWriteOp op) {
    return store(machine, op.getValueToStore(), op.getBase(),
                 transferred(machine, op));
  });
}

} // namespace tw::interpreter
