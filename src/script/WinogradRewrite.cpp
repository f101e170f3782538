#include "script/WinogradRewrite.h"
#include "analysis/Convolution.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "script/EmitTile.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

using Shape = SmallVector<Index, 4>;

/// An operand, and its dimension for each of the four that Winograd's ops have:
/// batch or filter, height, width, and channel. A missing one has extent 1.
struct Layout {
  Value value;
  std::array<std::optional<unsigned>, 4> dimensions;

  int64_t staticExtent(unsigned role) const {
    return dimensions[role]
               ? cast<ShapedType>(value.getType()).getDimSize(*dimensions[role])
               : 1;
  }
  bool isComplete() const {
    return llvm::count_if(dimensions, [](auto d) { return d.has_value(); }) ==
           cast<ShapedType>(value.getType()).getRank();
  }
};

struct Convolution {
  Layout image, filter, output;
};

/// Reads the roles of the dimensions off the maps, with this input as the
/// image.
std::optional<Convolution> matchMaps(linalg::LinalgOp op, unsigned image) {
  std::optional<ConvolutionLoops> loops = convolutionLoops(op, image);
  if (!loops || loops->windows.empty() || loops->windows.size() > 2 ||
      !llvm::all_of(loops->windows,
                    std::mem_fn(&ConvolutionLoops::Window::isDense)) ||
      !loops->groupLoops.empty() || loops->batchLoops.size() > 1 ||
      loops->filterLoops.size() > 1 || loops->channelLoops.size() > 1)
    return std::nullopt;
  Convolution conv{{op->getOperand(image)},
                   {op->getOperand(1 - image)},
                   {op->getOperand(2)}};
  for (auto [axis, window] : llvm::enumerate(loops->windows)) {
    conv.image.dimensions[axis + 1] = window.dimension;
    conv.filter.dimensions[axis + 1] =
        dimensionOf(op, 1 - image, window.tapLoop);
    conv.output.dimensions[axis + 1] = dimensionOf(op, 2, window.outputLoop);
  }
  bool isFound = true;
  auto place = [&](ArrayRef<unsigned> ofRole, unsigned operand,
                   std::optional<unsigned> &dimension) {
    for (unsigned loop : ofRole)
      isFound &= (dimension = dimensionOf(op, operand, loop)).has_value();
  };
  place(loops->batchLoops, image, conv.image.dimensions[0]);
  place(loops->batchLoops, 2, conv.output.dimensions[0]);
  place(loops->filterLoops, 1 - image, conv.filter.dimensions[0]);
  place(loops->filterLoops, 2, conv.output.dimensions[3]);
  place(loops->channelLoops, image, conv.image.dimensions[3]);
  place(loops->channelLoops, 1 - image, conv.filter.dimensions[3]);
  if (!isFound || !conv.image.isComplete() || !conv.filter.isComplete() ||
      !conv.output.isComplete())
    return std::nullopt;
  return conv;
}

std::optional<Convolution> matchMaps(linalg::LinalgOp op) {
  std::optional<Convolution> conv = matchMaps(op, 0);
  return conv ? conv : matchMaps(op, 1);
}

class Rewriter {
public:
  Rewriter(RewriterBase &rewriter, linalg::LinalgOp op,
           linalg::WinogradConv2DFmr variant)
      : op(op), variant(variant), conv(*matchMaps(op)),
        builder(rewriter, op.getLoc(), symbols),
        element(rewriter.getF32Type()) {
    equateExtents(op, symbols);
    // The transforms lose several bits, which f16 and bf16 cannot spare.
    for (Value operand : op->getOperands())
      if (Type type = getElementTypeOrSelf(operand);
          type.getIntOrFloatBitWidth() > element.getIntOrFloatBitWidth())
        element = type;
  }

  Value run() {
    auto [m, r] = linalg::getFmrFromWinogradConv2DFmr(variant);
    Shape filter = shapeOf(conv.filter), output = shapeOf(conv.output);
    Shape image = shapeOf(conv.image), needed = image, tiledImage = image;
    Shape tiledOutput = output, points, tiles;
    for (unsigned axis : {1, 2}) {
      int64_t step = filter[axis] == 1 ? 1 : m;
      points.push_back(step + filter[axis] - 1);
      tiles.push_back(ceilDiv(output[axis], step));
      tiledOutput[axis] = tiles.back() * step;
      tiledImage[axis] = tiledOutput[axis] + filter[axis] - 1;
      // What lies beyond the windows could spread a NaN over a tile.
      needed[axis] = min(image[axis], output[axis] + filter[axis] - 1);
    }
    Index batch = output[0], channels = filter[3], filters = filter[0];
    zero = builder.create<arith::ConstantOp>(
        builder.rewriter.getZeroAttr(element));

    Value weights = arranged(conv.filter);
    Value empty =
        builder.empty({points[0], points[1], channels, filters}, element);
    weights = builder.create<linalg::WinogradFilterTransformOp>(
        empty.getType(), weights, empty, variant);

    Value data = padded(cropped(arranged(conv.image), image, needed), needed,
                        tiledImage);
    Shape transformed = {points[0], points[1], tiles[0],
                         tiles[1],  batch,     channels};
    data =
        emitInputTransform(builder, data, builder.empty(transformed, element),
                           tiledImage, transformed, variant)
            .results[0];

    transformed.back() = filters;
    Value products = multiply(data, weights, transformed);
    Value init = padded(arranged(conv.output), output, tiledOutput);
    Value result = builder.create<linalg::WinogradOutputTransformOp>(
        init.getType(), products, init, variant);
    return restored(cropped(result, tiledOutput, output));
  }

private:
  Shape shapeOf(const Layout &layout) {
    Shape shape;
    for (std::optional<unsigned> dimension : layout.dimensions)
      shape.push_back(dimension ? symbols.extent(layout.value, *dimension) : 1);
    return shape;
  }

  /// From the four dimensions to those of the operand.
  AffineMap mapOf(const Layout &layout) {
    SmallVector<AffineExpr> results(
        cast<ShapedType>(layout.value.getType()).getRank());
    for (auto [role, dimension] : llvm::enumerate(layout.dimensions))
      if (dimension)
        results[*dimension] = builder.rewriter.getAffineDimExpr(role);
    return AffineMap::get(4, 0, results, op.getContext());
  }

  bool isArranged(const Layout &layout) {
    return mapOf(layout).isIdentity() &&
           getElementTypeOrSelf(layout.value) == element;
  }

  Value copy(Value from, AffineMap fromMap, Value to, AffineMap toMap) {
    SmallVector<utils::IteratorType> loops(fromMap.getNumDims(),
                                           utils::IteratorType::parallel);
    auto body = [](OpBuilder &inner, Location at, ValueRange values) {
      linalg::YieldOp::create(inner, at,
                              convertScalarToDtype(inner, at, values[0],
                                                   values[1].getType(),
                                                   /*isUnsignedCast=*/false));
    };
    return builder
        .create<linalg::GenericOp>(to.getType(), from, to,
                                   ArrayRef{fromMap, toMap}, loops, body)
        .getResult(0);
  }

  /// The operand in the layout and element type that the transforms use.
  Value arranged(const Layout &layout) {
    Shape shape = shapeOf(layout);
    if (isArranged(layout))
      return builder.cast(layout.value, tensorType(shape, element));
    return copy(layout.value, mapOf(layout), builder.empty(shape, element),
                builder.rewriter.getMultiDimIdentityMap(4));
  }

  Value restored(Value result) {
    Value init = conv.output.value;
    if (isArranged(conv.output))
      return builder.cast(result, init.getType());
    AffineMap back =
        inverseAndBroadcastProjectedPermutation(mapOf(conv.output));
    return copy(result, back, init,
                builder.rewriter.getMultiDimIdentityMap(back.getNumDims()));
  }

  Value cropped(Value tensor, const Shape &from, const Shape &to) {
    return from == to ? tensor : builder.slice(tensor, wholeBox(to));
  }

  Value padded(Value tensor, const Shape &from, const Shape &to) {
    if (from == to)
      return tensor;
    Shape low(4), high;
    for (auto [present, wanted] : llvm::zip_equal(from, to))
      high.push_back(wanted - present);
    return builder.create<tensor::PadOp>(tensorType(to, element), tensor,
                                         builder.folded(low),
                                         builder.folded(high), zero);
  }

  /// One matmul of tiles by filters for each point.
  Value multiply(Value data, Value weights, const Shape &shape) {
    SmallVector<ReassociationIndices> ofData = {{0, 1}, {2, 3, 4}, {5}};
    SmallVector<ReassociationIndices> ofWeights = {{0, 1}, {2}, {3}};
    weights = builder.create<tensor::CollapseShapeOp>(weights, ofWeights);
    data = builder.create<tensor::CollapseShapeOp>(data, ofData);
    Value empty = builder.empty(
        {shape[0] * shape[1], shape[2] * shape[3] * shape[4], shape[5]},
        element);
    Value zeros = builder.create<linalg::FillOp>(zero, empty).getResult(0);
    Value products =
        builder.create<linalg::BatchMatmulOp>(ValueRange{data, weights}, zeros)
            .getResult(0);
    RankedTensorType type = tensorType(shape, element);
    products = builder.cast(
        products, tensor::CollapseShapeOp::inferCollapsedType(type, ofData));
    return builder.create<tensor::ExpandShapeOp>(type, products, ofData,
                                                 builder.folded(shape));
  }

  linalg::LinalgOp op;
  linalg::WinogradConv2DFmr variant;
  Convolution conv;
  Symbols symbols;
  IndexBuilder builder;
  Type element;
  Value zero;
};

} // namespace

std::optional<std::string> whyNoWinograd(Operation *op,
                                         linalg::WinogradConv2DFmr variant) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || structured.getNumDpsInits() != 1 ||
      op->getNumOperands() < 3)
    return "it is not a convolution";
  if (!llvm::all_of(op->getOperandTypes(), [](Type type) {
        return isa<FloatType>(getElementTypeOrSelf(type));
      }))
    return "the transforms have fractions, so they are exact only on floats";
  if (!llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return "Linalg's Winograd ops take only tensors";
  if (!isSumOfProducts(structured))
    return "it is not a convolution";
  std::optional<Convolution> conv = matchMaps(structured);
  if (!conv)
    return "it is not a 1-D or 2-D convolution with strides and dilations of 1 "
           "and a single group";
  int64_t r = linalg::getFmrFromWinogradConv2DFmr(variant).second;
  auto [least, most] =
      std::minmax({conv->filter.staticExtent(1), conv->filter.staticExtent(2)});
  if (most != r || (least != 1 && least != r))
    return llvm::formatv("it needs a filter of {0}x{0}, 1x{0} or {0}x1", r);
  if (conv->output.staticExtent(1) == 0 || conv->output.staticExtent(2) == 0)
    return "its output is empty";
  return std::nullopt;
}

Operation *rewriteWithWinograd(RewriterBase &rewriter, Operation *op,
                               linalg::WinogradConv2DFmr variant) {
  rewriter.setInsertionPoint(op);
  Value result = Rewriter(rewriter, cast<linalg::LinalgOp>(op), variant).run();
  rewriter.replaceOp(op, result);
  return result.getDefiningOp();
}

} // namespace tw
