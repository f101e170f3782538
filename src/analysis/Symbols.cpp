#include "analysis/Symbols.h"
#include "analysis/IndexOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw {
namespace {

/// Beyond these, a value is a symbol of its own. That is always right, and
/// keeps both the stack and the expressions small.
constexpr int maxDepth = 24, maxNesting = 3;
constexpr size_t maxTerms = 16, maxFactors = 4;

bool isSmall(const Index &index) {
  return nestingOf(index) <= maxNesting && index.terms().size() <= maxTerms &&
         llvm::all_of(index.terms(), [](const Index::Term &term) {
           return term.atoms.size() <= maxFactors;
         });
}

/// The operand that `shaped` takes its shape from.
Value shapeSource(Value shaped) {
  Operation *op = shaped.getDefiningOp();
  if (auto styled = dyn_cast_or_null<DestinationStyleOpInterface>(op))
    return styled.getTiedOpOperand(cast<OpResult>(shaped))->get();
  if (isa_and_nonnull<tensor::CastOp, memref::CastOp>(op) &&
      cast<ShapedType>(op->getOperand(0).getType()).hasRank())
    return op->getOperand(0);
  return {};
}

/// Higher for a dimension whose extent is easier to read off the program.
int legibility(Value shaped, unsigned dimension) {
  if (!cast<ShapedType>(shaped.getType()).isDynamicDim(dimension))
    return 3;
  Operation *op = shaped.getDefiningOp();
  if (isa_and_nonnull<tensor::PadOp, tensor::ConcatOp, tensor::ExpandShapeOp,
                      tensor::CollapseShapeOp, tensor::ExtractSliceOp,
                      memref::SubViewOp>(op))
    return 2;
  return isa_and_nonnull<tensor::EmptyOp, memref::AllocOp, memref::AllocaOp>(
      op);
}

} // namespace

bool isScfLoop(Operation *op) {
  return isa_and_nonnull<scf::ForOp, scf::ForallOp, scf::ParallelOp>(op);
}

Index Symbols::variable(Meaning meaning, Bounds bounds) {
  meanings.push_back(std::move(meaning));
  return Index::variable(-int(meanings.size()), bounds);
}

unsigned Symbols::add(Value shaped, unsigned dimension) {
  unsigned id = members.size();
  members.push_back({shaped, dimension, id, id, id});
  return memberOf[{shaped, dimension}] = id;
}

unsigned Symbols::find(unsigned member) {
  while (members[member].parent != member)
    member = members[member].parent = members[members[member].parent].parent;
  return member;
}

void Symbols::join(unsigned a, unsigned b) {
  std::tie(a, b) = std::minmax({find(a), find(b)});
  if (a == b)
    return;
  Member &root = members[a], &child = members[b];
  child.parent = a;
  if (!root.index)
    root.index = child.index;
  auto better = [](unsigned x, unsigned y, auto score) {
    return std::pair(score(x), y) > std::pair(score(y), x) ? x : y;
  };
  root.spelled = better(root.spelled, child.spelled, [&](unsigned id) {
    return legibility(members[id].value, members[id].dimension);
  });
  root.asked = better(root.asked, child.asked, [&](unsigned id) {
    const Member &member = members[id];
    return ask == Ask::Destination && !shapeSource(member.value) &&
           !legibility(member.value, member.dimension);
  });
}

unsigned Symbols::classOf(Value shaped, unsigned dimension) {
  if (auto known = memberOf.find({shaped, dimension}); known != memberOf.end())
    return find(known->second);
  unsigned first = add(shaped, dimension);
  while ((shaped = shapeSource(shaped))) {
    auto known = memberOf.find({shaped, dimension});
    if (known != memberOf.end()) {
      join(first, known->second);
      break;
    }
    join(first, add(shaped, dimension));
  }
  return find(first);
}

void Symbols::equate(Value a, unsigned dimensionOfA, Value b,
                     unsigned dimensionOfB) {
  unsigned first = classOf(a, dimensionOfA);
  join(first, classOf(b, dimensionOfB));
}

void Symbols::meet(Value shaped) {
  for (int64_t i = 0; i < cast<ShapedType>(shaped.getType()).getRank(); ++i)
    classOf(shaped, i);
}

std::optional<Index> Symbols::spelledExtent(Value shaped, unsigned dimension) {
  auto type = cast<ShapedType>(shaped.getType());
  if (!type.isDynamicDim(dimension))
    return type.getDimSize(dimension);
  if (!shaped.getDefiningOp() || depth > maxDepth)
    return std::nullopt;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  unsigned dynamic = type.getDynamicDimIndex(dimension);
  return llvm::TypeSwitch<Operation *, std::optional<Index>>(
             shaped.getDefiningOp())
      .Case<tensor::EmptyOp, memref::AllocOp, memref::AllocaOp>(
          [&](auto op) { return of(op.getDynamicSizes()[dynamic]); })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>(
          [&](auto op) { return of(op.getSizes()[dynamic]); })
      .Case([&](tensor::ExpandShapeOp op) {
        return of(op.getMixedOutputShape()[dimension]);
      })
      .Case([&](tensor::CollapseShapeOp op) {
        Index all = 1;
        ReassociationIndices group = op.getReassociationIndices()[dimension];
        for (int64_t part : group)
          all = all * extent(op.getSrc(), part);
        return isSmall(all) ? std::optional(all) : std::nullopt;
      })
      .Case([&](tensor::PadOp op) {
        return of(op.getMixedLowPad()[dimension]) +
               extent(op.getSource(), dimension) +
               of(op.getMixedHighPad()[dimension]);
      })
      .Case([&](tensor::ConcatOp op) {
        Index all = extent(op.getInputs()[0], dimension);
        if (dimension == op.getDim())
          for (Value input : op.getInputs().drop_front())
            all = all + extent(input, dimension);
        return all;
      })
      .Default(std::nullopt);
}

Index Symbols::extent(Value shaped, unsigned dimension) {
  auto type = cast<ShapedType>(shaped.getType());
  if (!type.isDynamicDim(dimension))
    return type.getDimSize(dimension);
  Member &root = members[classOf(shaped, dimension)];
  if (root.index)
    return *root.index;
  // The variable also ends a formula that leads back to this extent.
  const Member &asked = members[root.asked], &spelled = members[root.spelled];
  root.index = variable({Meaning::Extent, asked.value, asked.dimension},
                        {0, Bounds::infinity});
  std::optional<Index> formula =
      spelledExtent(spelled.value, spelled.dimension);
  if (formula)
    root.index = assumeAtLeast(*formula, 0);
  return *root.index;
}

SmallVector<Index, 4> Symbols::shape(Value shaped) {
  SmallVector<Index, 4> extents;
  for (int64_t i = 0; i < cast<ShapedType>(shaped.getType()).getRank(); ++i)
    extents.push_back(extent(shaped, i));
  return extents;
}

std::optional<Index> Symbols::expand(Value integer) {
  Operation *op = integer.getDefiningOp();
  if (!op || depth > maxDepth)
    return std::nullopt;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (auto asked = readExtentOp(op))
    return extent(asked->first, asked->second);
  return readIndexOp(op, [&](Value operand) { return of(operand); });
}

Index Symbols::of(OpFoldResult integer) {
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return *constant;
  auto value = cast<Value>(integer);
  if (auto argument = dyn_cast<BlockArgument>(value);
      argument && depth <= maxDepth)
    if (Operation *owner = argument.getOwner()->getParentOp(); isScfLoop(owner))
      countersOf(owner);
  if (auto known = integers.find(value); known != integers.end())
    return known->second;

  std::optional<Index> index = expand(value);
  if (!index || !isSmall(*index))
    index =
        variable({Meaning::Scalar, value}, index ? index->bounds() : Bounds());
  origins.emplace(*index, value);
  return integers[value] = *index;
}

Box Symbols::boxOf(OffsetSizeAndStrideOpInterface slice) {
  bool inserts =
      isa<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp>(*slice);
  Access access{{}, shape(slice->getOperand(inserts))};
  Box tile;
  for (auto [offset, size, stride] :
       llvm::zip_equal(slice.getMixedOffsets(), slice.getMixedSizes(),
                       slice.getMixedStrides())) {
    access.indices.push_back(of(offset) +
                             of(stride) * Index::variable(tile.size()));
    tile.push_back({0, assumeAtLeast(of(size), 0)});
  }
  Box box = footprint(access, tile);
  for (auto [span, original] : llvm::zip_equal(box, tile))
    if (span.size != original.size)
      span.size = max(span.size, 0);
  return box;
}

SmallVector<Counter> Symbols::countersOf(Operation *op) {
  // The body outlives the op when a loop gains results.
  Block *body = &op->getRegion(0).front();
  if (auto known = loops.find(body); known != loops.end())
    return known->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  auto loop = cast<LoopLikeOpInterface>(op);
  SmallVector<Value> inductions = *loop.getLoopInductionVars();
  SmallVector<OpFoldResult> starts = *loop.getLoopLowerBounds(),
                            ends = *loop.getLoopUpperBounds(),
                            steps = *loop.getLoopSteps();
  SmallVector<Counter> counters;
  for (auto [i, induction] : llvm::enumerate(inductions)) {
    Index start = of(starts[i]), step = of(steps[i]);
    Counter counter = newCounter(ceilDiv(of(ends[i]) - start, step));
    bind(counter, induction, step);
    meanings[-1 - counter.variable].start = start;
    integers[induction] = start + step * counter.index();
    counters.push_back(counter);
  }
  return loops[body] = counters;
}

Counter Symbols::newCounter(const Index &trips) {
  return {*variable({Meaning::Trip}).asVariable(), trips};
}

void Symbols::bind(const Counter &counter, Value induction, const Index &step) {
  Meaning &meaning = meanings[-1 - counter.variable];
  meaning.value = induction;
  meaning.step = step;
}

Index Symbols::abbreviate(const Index &index) {
  if (nestingOf(index) <= maxNesting)
    return index;
  Index sum = index.constantPart();
  for (const Index::Term &term : index.terms()) {
    Index value = term.coefficient;
    for (const auto &atom : term.atoms) {
      Index part = Index::of({1, {atom}});
      if (nestingOf(part) > maxNesting) {
        auto [entry, isNew] = abbreviations.try_emplace(part);
        if (isNew)
          entry->second =
              variable({.kind = Meaning::Abbreviation, .definition = part},
                       atom->bounds);
        part = entry->second;
      }
      value = value * part;
    }
    sum = sum + value;
  }
  return sum;
}

Box Symbols::abbreviate(const Box &box) {
  Box result;
  for (const Span &span : box)
    result.push_back({abbreviate(span.offset), abbreviate(span.size)});
  return result;
}

Value Symbols::originOf(const Index &index) const {
  auto known = origins.find(index);
  return known == origins.end() ? Value() : known->second;
}

bool Symbols::isInvariant(int id, Operation *loop) const {
  Value value = meaning(id).value;
  return value &&
         (!loop || !loop->isAncestor(value.getParentBlock()->getParentOp()));
}

} // namespace tw
