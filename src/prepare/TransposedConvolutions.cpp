#include "prepare/TransposedConvolutions.h"
#include "analysis/Convolution.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "support/Limits.h"

namespace tw {
namespace {

/// A dimension of the image that has zeros between its elements.
struct Spread {
  unsigned inImage, inFilter, inResult;
  int64_t first, stride;
};

struct Convolution {
  linalg::LinalgOp op;
  tensor::InsertSliceOp insertion;
  Value zero;
  SmallVector<Spread, 2> spreads;
  int64_t phases = 1;
};

/// Weaving the phases together costs as much as this many products an element.
bool hasLongSums(linalg::LinalgOp op) {
  constexpr int64_t weavingProducts = 64;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  double products = 1;
  for (unsigned loop : reduced)
    products *= extents[loop];
  return products >= weavingProducts && !llvm::is_contained(extents, 0);
}

std::optional<Convolution> match(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics() || op.hasDynamicShape() ||
      op.getNumDpsInputs() != 2 || op.getNumDpsInits() != 1)
    return std::nullopt;
  Convolution found{op,
                    op->getOperand(0).getDefiningOp<tensor::InsertSliceOp>()};
  tensor::InsertSliceOp insertion = found.insertion;
  auto fill =
      insertion ? insertion.getDest().getDefiningOp<linalg::FillOp>() : nullptr;
  if (!fill || insertion.getNumOperands() != 2 ||
      insertion.getDroppedDims().any() || !isSumOfProducts(op) ||
      !hasLongSums(op))
    return std::nullopt;
  found.zero = fill.value();
  if (found.zero.getType() != insertion.getType().getElementType() ||
      (!matchPattern(found.zero, m_AnyZeroFloat()) &&
       !matchPattern(found.zero, m_Zero())))
    return std::nullopt;

  std::optional<ConvolutionLoops> loops = convolutionLoops(op, 0);
  if (!loops)
    return std::nullopt;
  for (auto [dimension, first, stride] : llvm::enumerate(
           insertion.getStaticOffsets(), insertion.getStaticStrides())) {
    if (stride == 1)
      continue;
    auto *window = llvm::find_if(loops->windows, [&](const auto &each) {
      return each.dimension == dimension;
    });
    if (stride < 1 || window == loops->windows.end() || !window->isDense())
      return std::nullopt;
    found.spreads.push_back(
        {unsigned(dimension), *dimensionOf(op, 1, window->tapLoop),
         *dimensionOf(op, 2, window->outputLoop), first, stride});
  }
  found.phases = checkedProduct(insertion.getStaticStrides()).value_or(1);
  if (found.phases == 1)
    return std::nullopt;
  return found;
}

struct Slice {
  explicit Slice(Value whole)
      : sizes(cast<ShapedType>(whole.getType()).getShape()),
        offsets(sizes.size(), 0), strides(sizes.size(), 1) {}

  /// Keeps every `stride`th element from `first` on, and gives their number.
  int64_t thin(unsigned dimension, int64_t first, int64_t stride) {
    offsets[dimension] = first;
    strides[dimension] = stride;
    return sizes[dimension] = std::max<int64_t>(
               llvm::divideCeilSigned(sizes[dimension] - first, stride), 0);
  }
  bool isEmpty() const { return llvm::is_contained(sizes, 0); }

  template <typename Op, typename... Operands>
  Value apply(ImplicitLocOpBuilder &b, Operands... operands) const {
    MLIRContext *context = b.getContext();
    return Op::create(b, operands..., getAsIndexOpFoldResult(context, offsets),
                      getAsIndexOpFoldResult(context, sizes),
                      getAsIndexOpFoldResult(context, strides));
  }

  SmallVector<int64_t> sizes, offsets, strides;
};

/// The image with only the zeros around it, and where it starts in that.
std::pair<Value, SmallVector<int64_t>> padImage(ImplicitLocOpBuilder &b,
                                                Convolution &convolution) {
  tensor::InsertSliceOp insertion = convolution.insertion;
  SmallVector<int64_t> low, high;
  for (auto [extent, first, size, stride] : llvm::zip_equal(
           insertion.getType().getShape(), insertion.getStaticOffsets(),
           insertion.getStaticSizes(), insertion.getStaticStrides())) {
    low.push_back(first / stride);
    high.push_back(llvm::divideCeilSigned(extent - first, stride) - size);
  }
  return {tensor::PadOp::create(b, Type(), insertion.getSource(),
                                getAsIndexOpFoldResult(b.getContext(), low),
                                getAsIndexOpFoldResult(b.getContext(), high),
                                convolution.zero),
          low};
}

/// The whole result, from each phase's part of it. An empty part is null.
Value weave(ImplicitLocOpBuilder &b, Convolution &convolution,
            ArrayRef<Value> parts) {
  auto type = cast<RankedTensorType>(convolution.op->getResult(0).getType());
  SmallVector<int64_t> shape(cast<ShapedType>(parts[0].getType()).getShape());
  shape.insert(shape.begin(), parts.size());
  Value stack = tensor::EmptyOp::create(b, shape, type.getElementType());
  for (auto [number, part] : llvm::enumerate(parts)) {
    if (!part)
      continue;
    Slice place(stack);
    place.offsets[0] = number;
    place.sizes = Slice(part).sizes;
    place.sizes.insert(place.sizes.begin(), 1);
    stack = place.apply<tensor::InsertSliceOp>(b, part, stack);
  }
  AffineMap identity = b.getMultiDimIdentityMap(type.getRank());
  SmallVector<AffineExpr> indices(identity.getResults());
  AffineExpr phase = b.getAffineConstantExpr(0);
  for (const Spread &spread : convolution.spreads) {
    AffineExpr &index = indices[spread.inResult];
    phase = phase * spread.stride + index % spread.stride;
    index = index.floorDiv(spread.stride);
  }
  indices.insert(indices.begin(), phase);
  Value empty = tensor::EmptyOp::create(b, type, ValueRange());
  return linalg::GenericOp::create(
             b, type, stack, empty,
             ArrayRef{
                 AffineMap::get(type.getRank(), 0, indices, b.getContext()),
                 identity},
             SmallVector<utils::IteratorType>(type.getRank(),
                                              utils::IteratorType::parallel),
             [](OpBuilder &body, Location loc, ValueRange elements) {
               linalg::YieldOp::create(body, loc, elements[0]);
             })
      .getResult(0);
}

void split(Convolution &convolution) {
  using tensor::ExtractSliceOp;
  linalg::LinalgOp op = convolution.op;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value filter = op->getOperand(1), init = op->getOperand(2);
  auto [image, start] = padImage(b, convolution);
  SmallVector<int64_t> strides = llvm::map_to_vector(
      convolution.spreads, [](const Spread &spread) { return spread.stride; });

  SmallVector<Value> parts(computeProduct(strides));
  for (int64_t number = 0; number < computeProduct(strides); ++number) {
    Slice inImage(image), inFilter(filter), inResult(init);
    for (auto [spread, phase] :
         llvm::zip_equal(convolution.spreads,
                         mlir::delinearize(number, computeStrides(strides)))) {
      int64_t tap = llvm::mod(spread.first - phase, spread.stride);
      inImage.offsets[spread.inImage] =
          start[spread.inImage] + (phase + tap - spread.first) / spread.stride;
      inImage.sizes[spread.inImage] =
          inResult.thin(spread.inResult, phase, spread.stride) +
          inFilter.thin(spread.inFilter, tap, spread.stride) - 1;
    }
    if (inResult.isEmpty())
      continue;
    Value part = inResult.apply<ExtractSliceOp>(b, init);
    if (!inFilter.isEmpty())
      part = clone(b, op, part.getType(),
                   {inImage.apply<ExtractSliceOp>(b, image),
                    inFilter.apply<ExtractSliceOp>(b, filter), part})
                 ->getResult(0);
    parts[number] = part;
  }
  op->getResult(0).replaceAllUsesWith(weave(b, convolution, parts));
  op.erase();
}

/// A parallel op that computes each element of `shape` from `inputs`.
Value mapElements(ImplicitLocOpBuilder &b, ArrayRef<int64_t> shape,
                  ValueRange inputs, ArrayRef<AffineExpr> firstIndices,
                  function_ref<Value(OpBuilder &, ValueRange)> element) {
  Value empty =
      tensor::EmptyOp::create(b, shape, getElementTypeOrSelf(inputs[0]));
  SmallVector<AffineMap> maps(inputs.size() + 1,
                              b.getMultiDimIdentityMap(shape.size()));
  maps[0] = AffineMap::get(shape.size(), 0, firstIndices, b.getContext());
  return linalg::GenericOp::create(
             b, empty.getType(), inputs, empty, maps,
             SmallVector<utils::IteratorType>(shape.size(),
                                              utils::IteratorType::parallel),
             [&](OpBuilder &body, Location loc, ValueRange elements) {
               linalg::YieldOp::create(body, loc, element(body, elements));
             })
      .getResult(0);
}

Value padWithZeros(ImplicitLocOpBuilder &b, Value source, ArrayRef<int64_t> low,
                   ArrayRef<int64_t> high) {
  Value zero =
      arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(source)));
  return tensor::PadOp::create(
      b, Type(), source, getAsIndexOpFoldResult(b.getContext(), low),
      getAsIndexOpFoldResult(b.getContext(), high), zero);
}

/// Many phases become further filters of one convolution, all of one length.
void stack(Convolution &convolution) {
  linalg::LinalgOp op = convolution.op;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value image = padImage(b, convolution).first, filter = op->getOperand(1),
        init = op->getOperand(2);
  auto identity = [&](Value tensor) {
    return llvm::to_vector(
        b.getMultiDimIdentityMap(Slice(tensor).sizes.size()).getResults());
  };
  SmallVector<int64_t> filters = Slice(filter).sizes, sums = Slice(init).sizes,
                       low(filters.size()), high(filters.size());
  Slice windows(image);
  SmallVector<int64_t> none(windows.sizes.size()), more = none;
  SmallVector<AffineExpr> tap = identity(filter), output = identity(init);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<utils::IteratorType> loops = op.getIteratorTypesArray();
  for (auto [inImage, inFilter, inResult, first, stride] :
       convolution.spreads) {
    // Phase p meets the image with the taps `stride * u + first % stride - p`.
    int64_t taps = filters[inFilter], shift = first % stride;
    filters[inFilter] = llvm::divideCeil(taps + stride - 1 - shift, stride);
    low[inFilter] = stride - 1 - shift;
    high[inFilter] = filters[inFilter] * stride - taps - low[inFilter];
    tap[inFilter] = tap[inFilter] * stride + (stride - 1) -
                    b.getAffineDimExpr(filters.size());
    sums[inResult] = llvm::divideCeil(sums[inResult], stride);
    int64_t reach = sums[inResult] + filters[inFilter] - 1;
    more[inImage] = std::max<int64_t>(
        reach - std::exchange(windows.sizes[inImage], reach), 0);
    output.push_back(output[inResult] % stride);
    output[inResult] = output[inResult].floorDiv(stride);
    filters.push_back(stride), sums.push_back(stride);
    for (auto [operand, map] : llvm::enumerate(maps)) {
      map =
          AffineMap::get(loops.size() + 1, 0, map.getResults(), b.getContext());
      if (operand > 0)
        map = map.insertResult(b.getAffineDimExpr(loops.size()),
                               map.getNumResults());
    }
    loops.push_back(utils::IteratorType::parallel);
  }
  image = windows.apply<tensor::ExtractSliceOp>(
      b, padWithZeros(b, image, none, more));
  filter =
      mapElements(b, filters, padWithZeros(b, filter, low, high), tap,
                  [](OpBuilder &, ValueRange elements) { return elements[0]; });
  Type element = getElementTypeOrSelf(init);
  Value zeros = tensor::SplatOp::create(
      b, arith::ConstantOp::create(b, b.getZeroAttr(element)), sums);
  auto phases = linalg::GenericOp::create(
      b, zeros.getType(), ValueRange{image, filter}, zeros, maps, loops);
  phases.getRegion().takeBody(op->getRegion(0));
  op->getResult(0).replaceAllUsesWith(mapElements(
      b, Slice(init).sizes, {phases.getResult(0), init}, output,
      [&](OpBuilder &body, ValueRange elements) {
        return element.isInteger()
                   ? Value(arith::AddIOp::create(body, b.getLoc(), elements[0],
                                                 elements[1]))
                   : Value(arith::AddFOp::create(body, b.getLoc(), elements[0],
                                                 elements[1]));
      }));
  op.erase();
}

} // namespace

void splitTransposedConvolutions(ModuleOp module) {
  module.walk([](linalg::LinalgOp op) {
    constexpr int64_t fewPhases = 16;
    if (std::optional<Convolution> convolution = match(op))
      (convolution->phases <= fewPhases ? split : stack)(*convolution);
  });
}

} // namespace tw
