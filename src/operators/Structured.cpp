// Structured ops, from functions that compute one element.
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "operators/Builder.h"
#include "support/Limits.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::ops {
namespace {

/// The points of a box that is small enough to evaluate point by point.
std::optional<int64_t> fewPoints(ArrayRef<Index> box) {
  constexpr int64_t most = 64;
  std::optional<SmallVector<int64_t>> sizes = staticShape(box);
  std::optional<int64_t> count = sizes ? checkedProduct(*sizes) : std::nullopt;
  return count && *count > 0 && *count <= most ? count : std::nullopt;
}

/// `index` over the loops, whose symbols start at `first`, if it is affine.
AffineExpr overLoops(const Index &index, int first, MLIRContext *context) {
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const Index::Term &term : index.terms()) {
    const Atom &atom = *term.atoms.front();
    if (term.atoms.size() > 1 || atom.kind == Atom::Min ||
        atom.kind == Atom::Max || !atom.right.constant() ||
        (atom.kind == Atom::Variable && atom.id < first))
      return nullptr;
    AffineExpr part = atom.kind == Atom::Variable
                          ? getAffineDimExpr(atom.id - first, context)
                          : overLoops(atom.left, first, context);
    if (!part)
      return nullptr;
    if (atom.kind == Atom::FloorDiv)
      part = part.floorDiv(*atom.right.constant());
    else if (atom.kind == Atom::Mod)
      part = part % *atom.right.constant();
    sum = sum + part * term.coefficient;
  }
  return sum + index.constantPart();
}

} // namespace

std::optional<AffineMap> Builder::accessOf(const Tensor &tensor, At at) {
  if (!body)
    return std::nullopt;
  MLIRContext *context = location.getContext();
  SmallVector<AffineExpr> results;
  for (auto [coordinate, extent] : llvm::zip_equal(at, tensor.shape)) {
    AffineExpr result = coordinate.index
                            ? overLoops(extents.resolve(*coordinate.index),
                                        body->firstLoop, context)
                            : nullptr;
    // A bare loop also says that the operand is as long as the loop.
    auto loop = dyn_cast_or_null<AffineDimExpr>(result);
    if (!result || (loop && !same(extent, body->extents[loop.getPosition()])))
      return std::nullopt;
    results.push_back(result);
  }
  return AffineMap::get(body->extents.size(), 0, results, context);
}

bool Builder::evaluate(function_ref<void()> attempt) {
  llvm::SaveAndRestore evaluating(isEvaluating, true);
  try {
    attempt();
    return true;
  } catch (NotKnown) {
    return false;
  }
}

Point Builder::enterBody(Body &entered, ArrayRef<Index> loops) {
  body = &entered;
  entered.firstLoop = now();
  entered.extents = loops;
  OpBuilder builder = host();
  builder.setInsertionPointToEnd(entered.scope.block);
  Point counters;
  for (auto [number, extent] : llvm::enumerate(loops)) {
    symbols.push_back(linalg::IndexOp::create(builder, location, number));
    counters.push_back(integer(Index::counter(now() - 1, extent)));
  }
  return counters;
}

/// The block already ends with its yield, and has an argument for each init.
ValueRange Builder::finishBody(Body &finished, ArrayRef<Value> inits) {
  OpBuilder builder = host();
  Block &block = *finished.scope.block;
  unsigned loops = finished.extents.size();
  unsigned parallel = cast<ShapedType>(inits[0].getType()).getRank();
  AffineMap all = builder.getMultiDimIdentityMap(loops);

  // As in a pooling op, a tensor without contents gives a loop its extent.
  Shape window;
  SmallVector<unsigned> unsized;
  for (unsigned loop = parallel; loop < loops; ++loop)
    if (llvm::none_of(finished.maps, [&](AffineMap map) {
          return map.getResultPosition(all.getResult(loop)).has_value();
        })) {
      unsized.push_back(loop);
      window.push_back(finished.extents[loop]);
    }
  if (!unsized.empty()) {
    block.insertArgument(finished.inputs.size(), f32, location);
    finished.inputs.push_back(uninitialised(f32, window));
    finished.maps.push_back(all.getSubMap(unsized));
  }

  finished.maps.append(inits.size(),
                       AffineMap::get(loops, 0,
                                      all.getResults().take_front(parallel),
                                      builder.getContext()));
  SmallVector<utils::IteratorType> kinds(parallel,
                                         utils::IteratorType::parallel);
  kinds.resize(loops, utils::IteratorType::reduction);
  auto op =
      linalg::GenericOp::create(builder, location, ValueRange(inits).getTypes(),
                                finished.inputs, inits, finished.maps, kinds);
  op.getRegion().takeBody(*block.getParent());
  return op.getResults();
}

Tensor Builder::compute(ArrayRef<Index> given,
                        function_ref<Scalar(At)> element) {
  llvm::SaveAndRestore outside(body, static_cast<Body *>(nullptr));
  llvm::SaveAndRestore building(isEvaluating, false);
  ArrayRef<Index> shape = wrap(i1, given, nullptr).shape;
  if (std::optional<int64_t> count = fewPoints(shape)) {
    Point elements;
    if (evaluate([&] {
          for (int64_t position = 0; position < *count; ++position)
            elements.push_back(element(delinearize(integer(position), shape)));
        }))
      return fromScalars(elements[0].type, shape, elements);
  }

  mlir::Region region;
  Body built{{&region.emplaceBlock()}};
  Scalar result = element(enterBody(built, shape));
  Value yielded = valueOf(result);
  body = nullptr;
  if (llvm::is_contained(shape, Index(0)))
    return fromScalars(result.type, shape, {});
  region.front().addArgument(yielded.getType(), location);
  OpBuilder builder = host();
  builder.setInsertionPointToEnd(&region.front());
  linalg::YieldOp::create(builder, location, yielded);
  return wrap(result.type, shape,
              finishBody(built, uninitialised(result.type, shape))[0]);
}

Tensors Builder::reduce(ArrayRef<Tensor> inits, ArrayRef<Index> over,
                        function_ref<Point(At, At, At)> update) {
  llvm::SaveAndRestore outside(body, static_cast<Body *>(nullptr));
  llvm::SaveAndRestore building(isEvaluating, false);
  Shape loops = joined(inits[0].shape, over);
  for (Index &extent : loops)
    extent = extents.resolve(extent);
  size_t rank = inits[0].rank();
  ArrayRef<Index> shape = ArrayRef(loops).take_front(rank);
  if (llvm::is_contained(loops, Index(0)))
    return inits;
  auto step = [&](At point, At running) {
    Point next =
        update(point.take_front(rank), point.drop_front(rank), running);
    for (auto [value, init] : llvm::zip_equal(next, inits))
      value = Operand(value).as(*this, init.element);
    return next;
  };

  Tensors results;
  if (std::optional<int64_t> count = fewPoints(loops)) {
    std::vector<Point> columns(inits.size());
    int64_t terms = *count / *product(shape).constant();
    if (evaluate([&] {
          Point running;
          for (int64_t position = 0; position < *count; ++position) {
            Point point = delinearize(integer(position), loops);
            if (position % terms == 0)
              running = llvm::map_to_vector<6>(inits, [&](const Tensor &init) {
                return read(init, At(point).take_front(rank));
              });
            running = step(point, running);
            if ((position + 1) % terms == 0)
              for (auto [column, value] : llvm::zip_equal(columns, running))
                column.push_back(value);
          }
        })) {
      for (const Point &column : columns)
        results.push_back(fromScalars(column[0].type, shape, column));
      return results;
    }
  }

  mlir::Region region;
  Body built{{&region.emplaceBlock()}};
  SmallVector<Value> starts, yielded;
  Point running;
  for (const Tensor &init : inits) {
    starts.push_back(valueOf(init));
    running.push_back(
        wrap(init.element,
             region.front().addArgument(storedType(init.element), location)));
  }
  for (Scalar value : step(enterBody(built, loops), running))
    yielded.push_back(valueOf(value));
  body = nullptr;
  OpBuilder builder = host();
  builder.setInsertionPointToEnd(&region.front());
  linalg::YieldOp::create(builder, location, yielded);
  for (auto [init, value] : llvm::zip_equal(inits, finishBody(built, starts)))
    results.push_back(wrap(init.element, shape, value));
  return results;
}

Tensor Builder::sum(const Tensor &init, ArrayRef<Index> over,
                    function_ref<Scalar(At, At)> term) {
  return reduce(init, over, [&](At at, At inner, At running) {
    return Point{running[0] + term(at, inner)};
  })[0];
}

Tensor Builder::scan(ArrayRef<Index> given, int64_t axis, Scalar start,
                     bool isExclusive,
                     function_ref<Scalar(At, Scalar)> update) {
  llvm::SaveAndRestore outside(body, static_cast<Body *>(nullptr));
  llvm::SaveAndRestore building(isEvaluating, false);
  ArrayRef<Index> shape = wrap(i1, given, nullptr).shape;
  if (llvm::is_contained(shape, Index(0)))
    return fromScalars(start.type, shape, {});
  Shape rows = without(shape, axis);
  Value inits[] = {valueOf(fill(rows, start)),
                   uninitialised(start.type, shape)};

  mlir::Region region;
  Body built{{&region.emplaceBlock()}};
  Value before = region.front().addArgument(storedType(start.type), location);
  region.front().addArgument(before.getType(), location);
  Point loops = enterBody(built, joined(rows, shape[axis]));
  Value after =
      valueOf(update(inserted(At(loops).drop_back(), axis, loops.back()),
                     wrap(start.type, before)));
  body = nullptr;
  OpBuilder builder = host();
  builder.setInsertionPointToEnd(&region.front());
  linalg::YieldOp::create(builder, location,
                          ValueRange{after, isExclusive ? before : after});
  Value result = finishBody(built, inits)[1];
  // Unlike the carried value, the result has the last loop too.
  AffineMap &map = built.maps.back();
  map = map.insertResult(builder.getAffineDimExpr(rows.size()), axis);
  result.getDefiningOp<linalg::GenericOp>().setIndexingMapsAttr(
      builder.getAffineMapArrayAttr(built.maps));
  return wrap(start.type, shape, result);
}

} // namespace tw::ops
