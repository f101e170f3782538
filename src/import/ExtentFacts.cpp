#include "import/ExtentFacts.h"
#include "analysis/IndexOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tw {
namespace {

std::optional<Extent> argumentExtent(Value value) {
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>();
      cast && value.getType().isInteger(64))
    value = cast.getIn();
  Operation *op = value.getDefiningOp();
  std::optional<Extent> asked = op ? readExtentOp(op) : std::nullopt;
  return asked && isa<BlockArgument>(asked->first) &&
                 cast<ShapedType>(asked->first.getType())
                     .isDynamicDim(asked->second)
             ? asked
             : std::nullopt;
}

std::array<int64_t, 3> guessSizes(ShapedType type, unsigned dimension) {
  ArrayRef<int64_t> inner = type.getShape().drop_front();
  int64_t innerDynamic = llvm::count_if(inner, ShapedType::isDynamic);
  bool holdsTokens = type.getElementType().isInteger(64) ||
                     type.getElementType().isInteger(32);
  if (type.getRank() == 1)
    return {16, 1024, 1 << 16};
  if (type.getRank() == 2 && !holdsTokens)
    return dimension == 0 ? std::array<int64_t, 3>{4, 256, 2048}
                          : std::array<int64_t, 3>{512, 1024, 2048};
  // A batch.
  if (dimension == 0)
    return {1, innerDynamic ? 1 : 2, innerDynamic ? 2 : 8};
  // A sequence.
  if (type.getRank() < 4 || innerDynamic == 1)
    return {6, 128, 2048};
  // A side of a picture, or else of a feature map.
  if (llvm::any_of(inner,
                   [](int64_t extent) { return extent > 0 && extent <= 4; }))
    return {112, 224, 640};
  return {8, 56, 224};
}

} // namespace

Extent ExtentFacts::leaderOf(Extent extent) const {
  while (leaders.contains(extent))
    extent = leaders.at(extent);
  return extent;
}

Bounds ExtentFacts::boundsOf(Extent extent) const {
  return known.lookup_or(leaderOf(extent), Bounds{0, Bounds::infinity});
}

void ExtentFacts::narrow(Extent extent, Bounds bounds) {
  Bounds old = boundsOf(extent);
  bounds = {std::max(old.low, bounds.low), std::min(old.high, bounds.high)};
  // Otherwise the call fails before it gets any further.
  if (bounds.low <= bounds.high)
    known[leaderOf(extent)] = bounds;
}

void ExtentFacts::learn(cf::AssertOp check) {
  using enum arith::CmpIPredicate;
  auto comparison = check.getArg().getDefiningOp<arith::CmpIOp>();
  if (!comparison)
    return;
  arith::CmpIPredicate predicate = comparison.getPredicate();
  Value left = comparison.getLhs(), right = comparison.getRhs();
  if (predicate == sge || predicate == sgt)
    std::swap(left, right);
  else if (predicate != eq && predicate != sle && predicate != slt)
    return;
  int64_t gap = predicate == slt || predicate == sgt;
  std::optional<Extent> a = argumentExtent(left), b = argumentExtent(right);
  if (a && b && predicate == eq && leaderOf(*a) != leaderOf(*b)) {
    narrow(*a, boundsOf(*b));
    Extent leader = leaderOf(*a);
    leaders[leaderOf(*b)] = leader;
  }
  std::optional<int64_t> number = getConstantIntValue(a ? right : left);
  if (!number || (!a && !b) || *number < 0 || *number >= Bounds::infinity)
    return;
  narrow(a ? *a : *b, predicate == eq ? Bounds{*number, *number}
                      : a ? Bounds{0, *number - gap}
                          : Bounds{*number + gap, Bounds::infinity});
}

std::array<int64_t, 3> ExtentFacts::likelySizes(Extent extent) const {
  std::array<int64_t, 3> sizes =
      guessSizes(cast<ShapedType>(extent.first.getType()), extent.second);
  Bounds bounds = boundsOf(extent);
  for (int64_t &size : sizes)
    size = std::clamp(size, bounds.low, bounds.high);
  return sizes;
}

} // namespace tw
