#include "codegen/Evaluator.h"
#include "codegen/Arithmetic.h"
#include "codegen/VectorMath.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "symbolic/Footprint.h"

namespace tw {
namespace {

/// A position that is not negative, as `i64`.
Value widened(Emitter &e, Value position) {
  Type type = shapedLike(position.getType(), e.builder.getI64Type());
  return type == position.getType() ? position
                                    : e.create<arith::ExtUIOp>(type, position);
}

/// The position that `node` cuts to 32 bits, or null. LLVM would rather widen
/// what such a vector meets than narrow its making.
Expr narrowedPosition(Expr node) {
  if (!node->type.isInteger(32))
    return nullptr;
  while (node->is<arith::TruncIOp, arith::IndexCastOp>() &&
         storageBytes(node->operands[0]->type) == 8)
    node = node->operands[0];
  return node->kind == ExprNode::Position ? node : nullptr;
}

/// The signed predicate by which `node` compares two positions. They must not
/// be negative, so that their difference cannot overflow.
std::optional<arith::CmpIPredicate> orderOfPositions(Expr node) {
  if (!node->is<arith::CmpIOp>() || !llvm::all_of(node->operands, [](Expr x) {
        return x->kind == ExprNode::Position && x->indices[0].bounds().low >= 0;
      }))
    return std::nullopt;
  arith::CmpIPredicate predicate =
      node->attributes.getAs<arith::CmpIPredicateAttr>("predicate").getValue();
  return predicate <= arith::CmpIPredicate::sge ? std::optional(predicate)
                                                : std::nullopt;
}

} // namespace

Evaluator::Evaluator(KernelContext &context, const Stage &source)
    : stage(source), memory(context.emitter, context.target), context(context),
      e(context.emitter), pool(context.graph.pool) {
  // The stage's own extents prove more than those of a ragged tile do.
  context.graph.rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
    if (node.isGuarded())
      node.checks = checksNeeded(node.id, node.indices);
    if (node.kind == ExprNode::Gather)
      node.checks = checksNeeded(
          node.id, llvm::map_to_vector(node.operands, [](Expr operand) {
            return operand->kind == ExprNode::Position ? operand->indices[0]
                                                       : -1;
          }));
    return nullptr;
  });
}

uint64_t Evaluator::checksNeeded(TensorId tensor,
                                 ArrayRef<Index> indices) const {
  uint64_t checks = 0;
  for (auto [dimension, index, extent] :
       llvm::enumerate(indices, context.graph.tensors[tensor].shape)) {
    bool isLinear =
        llvm::all_of(llvm::seq<int>(stage.extents.size()), [&](int loop) {
          std::optional<Index> step = index.coefficientOf(loop);
          return step && step->constant();
        });
    Span span = footprint({{index}, {extent}}, wholeBox(stage.extents))[0];
    bool low = !isLinear || !provablyAtMost(0, span.offset);
    bool high = !isLinear || !provablyAtMost(span.end(), extent);
    checks |= uint64_t(low | high << 1) << 2 * dimension;
  }
  return checks;
}

SmallVector<Guard> Evaluator::guards(TensorId tensor, ArrayRef<Index> indices,
                                     uint64_t checks) const {
  SmallVector<Guard> found;
  for (auto [index, extent] :
       llvm::zip_equal(indices, context.graph.tensors[tensor].shape)) {
    if (checks & 3)
      found.push_back({index, extent, bool(checks & 1), bool(checks & 2)});
    checks >>= 2;
  }
  return found;
}

SmallVector<Guard> Evaluator::guardsFor(TensorId tensor,
                                        ArrayRef<Index> indices,
                                        const Point &point) const {
  SmallVector<Guard> found =
      guards(tensor, indices, checksNeeded(tensor, indices));
  for (Guard &guard : found)
    guard.index = atLoops(guard.index, point.loops);
  return found;
}

SmallVector<Guard> Evaluator::guardsOf(Expr load) const {
  if (!load->isGuarded())
    return {};
  return guards(load->id, load->indices, load->checks);
}

SmallVector<Expr> Evaluator::instantiate(ArrayRef<Expr> roots,
                                         const Point &point, ValueRange sums) {
  return pool.rewrite(roots, [&](Expr, ExprNode &node) -> Expr {
    for (Index &index : node.indices)
      index = atLoops(index, point.loops);
    if (node.kind != ExprNode::Accumulator)
      return nullptr;
    Expr sum = pool.leaf(ExprNode::Accumulator, node.type, nextSum++);
    provide(sum, sums[node.id]);
    return sum;
  });
}

Value Evaluator::evaluate(Expr instance, const Lanes &lanes) {
  if (!e.lookup(instance))
    for (Expr node : nodesOf(instance))
      emit(node, lanes);
  Emitter::Known known = *e.lookup(instance);
  if (lanes.width == 1 || isa<VectorType>(known.value.getType()))
    return known.value;
  if (instance->kind != ExprNode::Load && instance->kind != ExprNode::Op)
    return memory.broadcast(known.value, lanes);
  Value &spread = broadcasts[{known.value, lanes.width}];
  if (!spread)
    spread =
        e.at(known.level, [&] { return memory.broadcast(known.value, lanes); });
  return spread;
}

void Evaluator::emit(Expr node, const Lanes &lanes) {
  if (e.lookup(node))
    return;
  unsigned level = e.outermostReadLevel();
  for (Expr operand : node->operands)
    level = std::max(level, e.lookup(operand)->level);
  for (const Index &index : node->indices)
    level = std::max({level, e.levelOf(index), e.levelOf(lanes.active)});
  // A contraction has no register to spare for what is hoisted.
  if (node->kind == ExprNode::Checked || node->kind == ExprNode::Gather ||
      (stage.reduces() && node->readsTensor()))
    level = e.level();
  e.remember(node, {e.at(level, [&] { return compute(node, lanes); }), level});
}

void Evaluator::emitTogether(ArrayRef<Expr> nodes, ArrayRef<Point> points) {
  Expr first = nodes.front();
  bool isWide = nodes.size() > 1 && llvm::isPowerOf2_64(nodes.size()) &&
                isLongFunction(first) && llvm::all_of(nodes, [&](Expr node) {
                  return node->op == first->op &&
                         node->attributes == first->attributes &&
                         node->hint == first->hint &&
                         node->type == first->type && !e.lookup(node) &&
                         isa<VectorType>(valueOf(node->operands[0]).getType());
                });
  if (!isWide) {
    for (auto [node, point] : llvm::zip_equal(nodes, points))
      emit(node, point.lanes);
    return;
  }
  Values parts = llvm::map_to_vector<4>(
      nodes, [&](Expr node) { return valueOf(node->operands[0]); });
  Value wide = emitOp(e, context.target, first, memory.concatenate(parts));
  int64_t width = points.front().lanes.width;
  for (auto [number, node] : llvm::enumerate(nodes))
    provide(node, memory.shuffle(wide, wide, width, [&](int64_t lane) {
      return number * width + lane;
    }));
}

Value Evaluator::compute(Expr node, const Lanes &lanes) {
  switch (node->kind) {
  case ExprNode::Constant:
    return e.constant(node->value);
  case ExprNode::Parameter:
    return context.parameter(node);
  case ExprNode::Position: {
    Value position = memory.positions(node->indices[0], lanes);
    return e.create<arith::IndexCastOp>(
        shapedLike(position.getType(), node->type), position);
  }
  case ExprNode::Load:
    if (const Tensor &tensor = context.graph.tensors[node->id];
        node->type != tensor.element) {
      const Buffer &buffer = context.bufferOf(node->id);
      return e.create<LLVM::LoadOp>(node->type,
                                    e.pointer(buffer.base,
                                              buffer.address(node->indices),
                                              tensor.elementBytes()),
                                    /*alignment=*/1);
    }
    return memory.load(context.bufferOf(node->id), node->type, node->indices,
                       lanes, guardsOf(node),
                       node->isGuarded() ? valueOf(node->operands[0])
                                         : nullptr);
  case ExprNode::Gather:
    return gather(node, lanes);
  case ExprNode::Checked:
    return check(node, lanes);
  case ExprNode::Op: {
    if (Expr position = narrowedPosition(node))
      if (Value narrow = memory.narrowPositions(position->indices[0], lanes))
        return narrow;
    if (std::optional<arith::CmpIPredicate> order = orderOfPositions(node))
      if (Value holds = memory.compareWithZero(
              *order,
              node->operands[0]->indices[0] - node->operands[1]->indices[0],
              lanes))
        return holds;
    Values operands = llvm::map_to_vector<4>(
        node->operands, [&](Expr x) { return valueOf(x); });
    if (llvm::any_of(operands,
                     [](Value x) { return isa<VectorType>(x.getType()); }))
      for (Value &operand : operands)
        operand = memory.broadcast(operand, lanes);
    return emitOp(e, context.target, node, operands);
  }
  case ExprNode::Accumulator:
  case ExprNode::Dot:
    break;
  }
  llvm_unreachable("the block provides accumulators, and emits dots");
}

Value Evaluator::gather(Expr node, const Lanes &lanes) {
  // Indices are clamped, so that neither an idle lane nor a wrong index reads
  // outside the tensor.
  const Buffer &buffer = context.bufferOf(node->id);
  ArrayRef<Index> shape = context.graph.tensors[node->id].shape;
  SmallVector<Index, 4> indices(shape.size());
  SmallVector<std::pair<unsigned, Value>> varying;
  for (auto [dimension, operand] : llvm::enumerate(node->operands)) {
    Index last = max(shape[dimension] - 1, 0);
    if (operand->kind == ExprNode::Position) {
      const Index &index = operand->indices[0];
      bool isInside = !(node->checks >> 2 * dimension & 3) ||
                      (provablyAtMost(0, index) && provablyAtMost(index, last));
      indices[dimension] = isInside ? index : max(min(index, last), 0);
      continue;
    }
    // Positions of 32 bits stay that narrow.
    bool isNarrow = operand->is<arith::IndexCastOp>() &&
                    operand->operands[0]->type.isInteger(32);
    Value position = valueOf(isNarrow ? operand->operands[0] : operand);
    bool isVector = isa<VectorType>(position.getType());
    Value limit = e.index(isNarrow ? min(last, INT32_MAX) : last);
    if (isNarrow)
      limit = e.create<arith::TruncIOp>(e.builder.getI32Type(), limit);
    else
      position = e.create<arith::IndexCastOp>(
          shapedLike(position.getType(), limit.getType()), position);
    position = e.create<arith::MinUIOp>(
        position, memory.broadcast(limit, isVector ? lanes : Lanes()));
    if (isVector)
      varying.emplace_back(dimension, position);
    else
      indices[dimension] = e.bind(widened(e, position), {0, Bounds::infinity});
  }
  if (varying.empty())
    return memory.load(buffer, node->type, indices, lanes);

  auto strideOf = [&](unsigned dimension) {
    for (auto [axis, stride] :
         llvm::zip_equal(buffer.layout.axes, buffer.layout.strides))
      if (axis.dimension == dimension)
        return stride;
    return Index(0);
  };
  Index first = buffer.address(indices);
  if (auto [dimension, position] = varying[0]; varying.size() == 1 &&
                                               strideOf(dimension) == 1 &&
                                               !first.uses(Lanes::variable))
    return memory.gatherInRow(buffer, node->type, first, shape[dimension],
                              position, lanes);

  // Offsets of 32 bits take half the vectors.
  Index reach = 0;
  bool isNarrow = !first.uses(Lanes::variable);
  for (auto [dimension, position] : varying) {
    isNarrow &= getElementTypeOrSelf(position).isInteger(32) &&
                strideOf(dimension).bounds().low >= 0;
    reach = reach + strideOf(dimension) * shape[dimension];
  }
  isNarrow &= provablyAtMost(reach, INT32_MAX);
  auto spread = [&](const Index &index) {
    Value value = memory.positions(index, lanes);
    if (isNarrow)
      value = e.create<arith::TruncIOp>(e.builder.getI32Type(), value);
    return memory.broadcast(value, lanes);
  };
  Value offsets = spread(isNarrow ? 0 : first);
  for (auto [dimension, position] : varying)
    offsets = e.create<arith::AddIOp>(
        offsets,
        e.create<arith::MulIOp>(isNarrow ? position : widened(e, position),
                                spread(strideOf(dimension))));
  if (!lanes.isFull())
    offsets = e.create<arith::SelectOp>(memory.mask(lanes), offsets, spread(0));
  return memory.gather(buffer, node->type, isNarrow ? first : 0, offsets);
}

Value Evaluator::check(Expr node, const Lanes &lanes) {
  Value holds = valueOf(node->operands[0]);
  Value fails = e.create<arith::XOrIOp>(
      holds, splat(e, holds.getType(), e.builder.getBoolAttr(true)));
  if (isa<VectorType>(fails.getType()))
    fails = anyLane(e, e.create<arith::AndIOp>(fails, memory.mask(lanes)));
  e.when(fails, [&] { context.fail(node->message); });
  return valueOf(node->operands[1]);
}

} // namespace tw
