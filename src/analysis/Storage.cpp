#include "analysis/Storage.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw {
namespace {

/// Calls deeper than this may do anything.
constexpr int maxCallDepth = 16;

Value viewSource(Value buffer) {
  auto view = buffer.getDefiningOp<ViewLikeOpInterface>();
  bool isView = view && view.getViewDest() == buffer &&
                isa<BaseMemRefType>(view.getViewSource().getType());
  return isView ? view.getViewSource() : Value();
}

/// Whether `op` uses a buffer's contents or extents and keeps no handle to it.
bool onlyAccesses(Operation *op, Value buffer) {
  if (isa<memref::DimOp>(op))
    return true;
  auto effects = dyn_cast<MemoryEffectOpInterface>(op);
  if (!effects || llvm::any_of(op->getResultTypes(),
                               llvm::IsaPred<BaseMemRefType, TensorType>))
    return false;
  // An operand that a structured op ignores has no effect to show for it.
  if (isa<DestinationStyleOpInterface>(op))
    return true;
  SmallVector<MemoryEffects::EffectInstance> found;
  effects.getEffectsOnValue(buffer, found);
  return !found.empty();
}

} // namespace

Box View::toBase(const Box &box) const {
  Box result = extent;
  for (auto [dimension, span] : llvm::zip_equal(dimensions, box))
    result[dimension] = {extent[dimension].offset + span.offset, span.size};
  return result;
}

Box View::fromBase(const Box &box) const {
  Box all = relativeTo(box, extent), result;
  for (unsigned dimension : dimensions)
    result.push_back(all[dimension]);
  return result;
}

bool View::holds(const View &other) const {
  return base == other.base && (isWholeBase || contains(extent, other.extent));
}

View Storage::viewOf(Value buffer) {
  if (!buffer || !isa<MemRefType>(buffer.getType()))
    return {buffer};
  SmallVector<memref::SubViewOp> subviews;
  Value base = buffer;
  while (Value source = viewSource(base)) {
    auto subview = base.getDefiningOp<memref::SubViewOp>();
    if (subview && subview.hasUnitStride())
      subviews.push_back(subview);
    else if (!base.getDefiningOp<memref::CastOp>() ||
             !isa<MemRefType>(source.getType()))
      break;
    base = source;
  }
  Box whole = wholeBox(symbols.shape(base));
  View view{viewSource(base) ? base : originOf(base), whole,
            to_vector(llvm::seq<unsigned>(whole.size()))};
  for (memref::SubViewOp subview : llvm::reverse(subviews)) {
    view.extent = view.toBase(symbols.boxOf(subview));
    llvm::SmallBitVector dropped = subview.getDroppedDims();
    for (unsigned i = dropped.size(); i-- > 0;)
      if (dropped[i])
        view.dimensions.erase(view.dimensions.begin() + i);
  }
  // The view's own extents are the ones that its users' tiles are made of.
  view.extent = view.toBase(wholeBox(symbols.shape(buffer)));
  view.isWholeBase = subviews.empty() || view.extent == whole;
  return view;
}

Value Storage::originOf(Value buffer) {
  if (!buffer)
    return {};
  while (Value source = viewSource(buffer))
    buffer = source;
  if (auto global = buffer.getDefiningOp<memref::GetGlobalOp>())
    return globals.try_emplace(global.getNameAttr(), buffer).first->second;
  return buffer;
}

bool Storage::isNewerThan(Value allocation, Value buffer) {
  if (kindOf(allocation) != Kind::Allocation)
    return false;
  Operation *later = buffer.getParentBlock()->findAncestorOpInBlock(
      *allocation.getDefiningOp());
  Operation *earlier = buffer.getDefiningOp();
  return later && (!earlier || earlier->isBeforeInBlock(later));
}

Storage::Kind Storage::kindOf(Value origin) {
  if (!origin)
    return Kind::Unknown;
  if (auto argument = dyn_cast<BlockArgument>(origin)) {
    Block *block = argument.getOwner();
    return block->isEntryBlock() &&
                   isa<FunctionOpInterface>(block->getParentOp())
               ? Kind::Argument
               : Kind::Unknown;
  }
  Operation *op = origin.getDefiningOp();
  if (isa<memref::AllocOp, memref::AllocaOp>(op))
    return Kind::Allocation;
  return isa<memref::GetGlobalOp>(op) ? Kind::Global : Kind::Unknown;
}

const std::optional<SmallVector<Operation *>> &
Storage::usersOf(Value allocation) {
  auto [entry, isNew] = users.try_emplace(allocation);
  if (!isNew)
    return entry->second;
  SmallVector<Operation *> found;
  for (SmallVector<Value> views = {allocation}; !views.empty();) {
    Value view = views.pop_back_val();
    for (Operation *user : view.getUsers()) {
      if (user->getNumResults() == 1 && viewSource(user->getResult(0)) == view)
        views.push_back(user->getResult(0));
      else if (!onlyAccesses(user, view))
        return entry->second;
      else if (!isa<memref::DimOp, memref::DeallocOp>(user))
        found.push_back(user);
    }
  }
  return entry->second = std::move(found);
}

bool Storage::diesWith(Value buffer, Operation *op) {
  Value origin = originOf(buffer);
  Block *block = op->getBlock();
  if (kindOf(origin) != Kind::Allocation || origin.getParentBlock() != block)
    return false;
  const std::optional<SmallVector<Operation *>> &all = usersOf(origin);
  return all && llvm::all_of(*all, [&](Operation *user) {
           user = block->findAncestorOpInBlock(*user);
           return user && !op->isBeforeInBlock(user);
         });
}

bool Storage::mayBePassed(BlockArgument argument, Value other) {
  // Until it is known, and so for a recursive function, the answer is yes.
  auto [entry, isNew] = passed.try_emplace({argument, other}, true);
  if (!isNew || callDepth > maxCallDepth)
    return entry->second;
  llvm::SaveAndRestore deeper(callDepth, callDepth + 1);
  Operation *function = argument.getOwner()->getParentOp(), *top = function;
  while (top->getParentOp())
    top = top->getParentOp();
  auto uses = SymbolTable::getSymbolUses(function, top);
  if (!uses)
    return true;
  for (const SymbolTable::SymbolUse &use : *uses) {
    auto call = dyn_cast<CallOpInterface>(use.getUser());
    if (!call)
      return true;
    auto actual = [&](Value formal) {
      auto parameter = dyn_cast<BlockArgument>(formal);
      return parameter
                 ? originOf(call.getArgOperands()[parameter.getArgNumber()])
                 : formal;
    };
    if (mayAlias(actual(argument), actual(other)))
      return true;
  }
  return passed[{argument, other}] = false;
}

bool Storage::mayAlias(Value a, Value b) {
  if (a == b)
    return true;
  if (kindOf(a) > kindOf(b))
    std::swap(a, b);
  if (kindOf(b) != Kind::Unknown)
    return kindOf(a) != Kind::Allocation && kindOf(b) == Kind::Argument &&
           mayBePassed(cast<BlockArgument>(b), a);
  if (kindOf(a) != Kind::Allocation)
    return true;
  // What exists before an allocation is not part of it.
  return !usersOf(a) &&
         !(b && DominanceInfo().properlyDominates(b, a.getDefiningOp()));
}

bool Storage::mayOverlap(const View &a, const View &b) {
  if (a.base && a.base == b.base)
    return !areDisjoint(a.extent, b.extent);
  return mayAlias(originOf(a.base), originOf(b.base));
}

SmallVector<Effect> Storage::effectsOfCall(Operation *op) {
  auto call = cast<CallOpInterface>(op);
  auto callee = dyn_cast_or_null<FunctionOpInterface>(
      call.resolveCallableInTable(&symbolTables));
  SmallVector<Effect> anything = {{Value(), /*writes=*/true}};
  if (!callee || callee.isExternal() || callDepth > maxCallDepth)
    return anything;
  if (summaries.try_emplace(callee, anything).second) {
    llvm::SaveAndRestore deeper(callDepth, callDepth + 1);
    llvm::MapVector<Value, bool> written;
    for (Operation &inner : callee.getFunctionBody().getOps())
      for (auto [buffer, writes] : effectsOf(&inner)) {
        Value origin = originOf(buffer);
        if (Kind kind = kindOf(origin); kind != Kind::Allocation)
          written[kind == Kind::Unknown ? Value() : origin] |= writes;
      }
    summaries[callee].clear();
    for (auto [origin, writes] : written)
      summaries[callee].push_back({origin, writes});
  }
  SmallVector<Effect> effects = summaries[callee];
  for (Effect &effect : effects)
    if (auto parameter = dyn_cast_if_present<BlockArgument>(effect.buffer))
      effect.buffer = call.getArgOperands()[parameter.getArgNumber()];
  return effects;
}

SmallVector<Effect> Storage::ownEffectsOf(Operation *op) {
  if (isa<CallOpInterface>(op))
    return effectsOfCall(op);
  auto declared = dyn_cast<MemoryEffectOpInterface>(op);
  if (!declared && op->hasTrait<OpTrait::HasRecursiveMemoryEffects>())
    return {};
  if (!declared)
    return {{Value(), /*writes=*/true}};
  SmallVector<MemoryEffects::EffectInstance> instances;
  declared.getEffects(instances);
  SmallVector<Effect> effects;
  for (const MemoryEffects::EffectInstance &instance : instances) {
    Value buffer = instance.getValue();
    if (!isa<MemoryEffects::Allocate>(instance.getEffect()))
      effects.push_back(
          {buffer && isa<BaseMemRefType>(buffer.getType()) ? buffer : Value(),
           !isa<MemoryEffects::Read>(instance.getEffect())});
  }
  return effects;
}

SmallVector<Effect> Storage::effectsOf(Operation *op) {
  SmallVector<Effect> effects;
  op->walk([&](Operation *nested) { effects.append(ownEffectsOf(nested)); });
  return effects;
}

} // namespace tw
