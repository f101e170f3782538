#include "interpreter/Machine.h"
#include "interpreter/Windows.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "support/Limits.h"

namespace tw::interpreter {
namespace {

void deallocate(const View &buffer) {
  Storage &allocation = buffer.storage->owner();
  if (allocation.freed)
    fault("deallocates a buffer a second time");
  allocation = Storage{.freed = true};
}

/// Real addresses cannot be foreseen. These are aligned, and equal where real
/// ones are.
Scalar address(Machine &machine, memref::ExtractAlignedPointerAsIndexOp op) {
  std::shared_ptr<Storage> storage = machine.view(op.getSource()).storage;
  int64_t shift = 0;
  for (; storage->window; storage = storage->window->behind.storage)
    shift += storage->window->behind.offset;
  auto found = llvm::find(machine.addressed, storage);
  int64_t number = found - machine.addressed.begin();
  if (found == machine.addressed.end())
    machine.addressed.push_back(storage);
  return (number + 1) * limits::valueBytes + shift;
}

/// Replaces an element by what `update` makes of it, and gives the old one.
template <typename Op>
Scalar exchange(Machine &machine, Op op,
                function_ref<Scalar(const Scalar &)> update) {
  View buffer = machine.view(op.getMemref());
  Indices at = machine.integers(op.getIndices());
  Scalar old = buffer.at(at);
  buffer.put(at, update(old));
  return old;
}

View getGlobal(Machine &machine, memref::GetGlobalOp op) {
  auto global = machine.symbols.lookupNearestSymbolFrom<memref::GlobalOp>(
      op, op.getNameAttr());
  if (global.isExternal())
    fault("uses '" + op.getName() + "', which is not defined");
  View &contents = machine.globals[global];
  if (!contents.storage) {
    contents =
        global.isUninitialized()
            ? View::filled(op.getType().getShape(), machine.undefined(op))
            : constantValue(*global.getInitialValue()).view;
    contents.storage->constant = global.getConstant();
  }
  return contents;
}

View reallocate(Machine &machine, memref::ReallocOp op) {
  View old = machine.view(op.getSource());
  Value size = op.getDynamicResultSize();
  View result =
      View::filled({size ? machine.integer(size) : op.getType().getDimSize(0)},
                   machine.undefined(op));
  int64_t kept = std::min(old.sizes[0], result.sizes[0]);
  result.slice({0}, {kept}).assign(old.slice({0}, {kept}));
  deallocate(old);
  return result;
}

Data stridedMetadata(Machine &machine, memref::ExtractStridedMetadataOp op) {
  View source = machine.view(op.getSource());
  Data results = {View{source.storage}, Scalar{source.offset}};
  for (int64_t number : llvm::concat<int64_t>(source.sizes, source.strides))
    results.push_back(Scalar{number});
  return results;
}

/// Frees each buffer whose condition holds, unless it is retained, and says for
/// each retained buffer whether it is now owned.
Data deallocateUnretained(Machine &machine, bufferization::DeallocOp op) {
  Data retained = machine.get(op.getRetained());
  Data owned(retained.size());
  SmallPtrSet<Storage *, 4> done;
  for (auto [buffer, condition] :
       llvm::zip_equal(op.getMemrefs(), op.getConditions())) {
    View view = machine.view(buffer);
    if (!machine.integer(condition) ||
        !done.insert(&view.storage->owner()).second)
      continue;
    bool kept = false;
    for (auto [each, flag] : llvm::zip_equal(retained, owned))
      if (&each.view.storage->owner() == &view.storage->owner())
        flag = Scalar::ofFlag(kept = true);
    if (!kept)
      deallocate(view);
  }
  return owned;
}

void addMemRefOps(Handlers &handlers) {
  using namespace memref;
  handlers.add<AllocOp, AllocaOp>([](Machine &machine, auto op) {
    return allocate(op.getType(),
                    machine.extents(op.getType(), op.getDynamicSizes()),
                    machine.undefined(op));
  });
  handlers.add<DeallocOp>([](Machine &machine, DeallocOp op) {
    deallocate(machine.view(op.getMemref()));
  });
  handlers.add<StoreOp>([](Machine &machine, StoreOp op) {
    machine.get(op.getMemref())
        .view.put(machine.integers(op.getIndices()),
                  machine.get(op.getValue()).element());
  });
  handlers.add<CopyOp>([](Machine &machine, CopyOp op) {
    machine.view(op.getTarget()).assign(machine.view(op.getSource()));
  });
  handlers.add<SubViewOp>([](Machine &machine, SubViewOp op) {
    return sliceOf(machine, op, machine.view(op.getSource()));
  });
  handlers.add<TransposeOp>([](Machine &machine, TransposeOp op) {
    View source = machine.view(op.getIn());
    return View{source.storage, source.offset,
                evaluate(op.getPermutation(), source.sizes),
                evaluate(op.getPermutation(), source.strides)};
  });
  handlers.add<ReinterpretCastOp>([](Machine &machine, ReinterpretCastOp op) {
    return View{machine.view(op.getSource()).storage,
                machine.integers(op.getMixedOffsets())[0],
                machine.integers(op.getMixedSizes()),
                machine.integers(op.getMixedStrides())};
  });
  handlers.add<AtomicRMWOp>([](Machine &machine, AtomicRMWOp op) {
    return exchange(machine, op, [&](const Scalar &old) {
      return combine(machine, op.getKind(), op.getType(), old,
                     machine.get(op.getValue()).scalar);
    });
  });
  handlers.add<GenericAtomicRMWOp>([](Machine &machine, GenericAtomicRMWOp op) {
    return exchange(machine, op, [&](const Scalar &old) {
      return machine.run(op.getRegion(), {old})[0].scalar;
    });
  });
  handlers.add<DistinctObjectsOp>(
      [](Machine &machine, auto op) { return machine.get(op->getOperands()); });
  handlers.add<PrefetchOp, affine::AffinePrefetchOp,
               bufferization::DeallocTensorOp>([](Machine &, auto) {});
  handlers.add<GetGlobalOp, getGlobal>();
  handlers.add<ViewOp>([](Machine &machine, ViewOp op) {
    return viewOfBytes(machine.view(op.getSource()),
                       machine.integer(op.getByteShift()),
                       op.getType().getElementType(),
                       machine.extents(op.getType(), op.getSizes()));
  });
  handlers.add<ExtractAlignedPointerAsIndexOp, address>();
  handlers.add<ReallocOp, reallocate>();
  handlers.add<ExtractStridedMetadataOp, stridedMetadata>();
}

void addAffineAccesses(Handlers &handlers) {
  using namespace affine;
  handlers.add<AffineLoadOp>([](Machine &machine, AffineLoadOp op) {
    Indices at = evaluate(op.getMap(), machine.integers(op.getMapOperands()));
    return machine.read(machine.get(op.getMemRef()).view.at(at), op);
  });
  handlers.add<AffineStoreOp>([](Machine &machine, AffineStoreOp op) {
    Indices at = evaluate(op.getMap(), machine.integers(op.getMapOperands()));
    machine.get(op.getMemRef())
        .view.put(at, machine.get(op.getValue()).element());
  });
}

void addBufferizationOps(Handlers &handlers) {
  using namespace bufferization;
  handlers.add<ToTensorOp, ToBufferOp, CloneOp>([](Machine &machine, auto op) {
    return machine.view(op->getOperand(0)).copy();
  });
  handlers.add<AllocTensorOp>([](Machine &machine, AllocTensorOp op) {
    if (op.getCopy())
      return machine.view(op.getCopy());
    return View::filled(machine.extents(op.getType(), op.getDynamicSizes()),
                        machine.undefined(op));
  });
  handlers.add<MaterializeInDestinationOp>(
      [](Machine &machine, MaterializeInDestinationOp op) -> Data {
        View source = machine.view(op.getSource()),
             to = machine.view(op.getDest());
        requireSameSizes(source.sizes, to.sizes);
        if (op->getNumResults() == 0)
          to.assign(source);
        return {source};
      });
  handlers.add<DeallocOp, deallocateUnretained>();
}

} // namespace

View allocate(MemRefType type, ArrayRef<int64_t> sizes,
              const Scalar &unwritten) {
  if (type.getLayout().isIdentity() || !type.isStrided())
    return View::filled(sizes, unwritten);
  auto [strides, offset] = type.getStridesAndOffset();
  int64_t span = 1, cells = ShapedType::isDynamic(offset) ? 0 : offset;
  View view{nullptr, cells, Indices(sizes), Indices(ArrayRef(strides))};
  for (size_t d = sizes.size(); d-- > 0;) {
    if (ShapedType::isDynamic(view.strides[d]))
      view.strides[d] = span;
    int64_t reach = countOf({std::abs(view.strides[d]), sizes[d]});
    span = std::max(span, reach);
    cells += reach;
  }
  view.storage = View::filled({cells + 1}, unwritten).storage;
  return view;
}

Scalar combine(Machine &machine, arith::AtomicRMWKind kind, Type type,
               const Scalar &a, const Scalar &b) {
  if (kind == arith::AtomicRMWKind::assign)
    return b;
  // Each kind is named after its op, but for the integer extremes.
  std::string name = ("arith." + stringifyEnum(kind)).str();
  if (name.back() == 's' || name.back() == 'u')
    name += 'i';
  return machine.binary(name, type)(a, b, {});
}

void addBufferOps(Handlers &handlers) {
  addMemRefOps(handlers);
  addAffineAccesses(handlers);
  addBufferizationOps(handlers);
}

} // namespace tw::interpreter
