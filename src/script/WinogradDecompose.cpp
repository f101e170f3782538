#include "script/WinogradDecompose.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tw {
namespace {

using Matrix = std::vector<std::vector<Rational>>;
using linalg::WinogradFilterTransformOp, linalg::WinogradInputTransformOp,
    linalg::WinogradOutputTransformOp;

/// The operand or result that starts with the two axes of points.
RankedTensorType pointsType(Operation *op) {
  return cast<RankedTensorType>(
      op->getOperand(isa<WinogradOutputTransformOp>(op) ? 0 : 1).getType());
}

/// A matrix inside a larger tensor, whose rows lie along dimension `axis` and
/// whose columns along the next.
struct Patch {
  SmallVector<OpFoldResult> offsets;
  unsigned axis;
  std::array<int64_t, 2> shape;
};

/// An axis with a single point, as under a 1xr filter, is not transformed.
class Decomposer {
public:
  Decomposer(OpBuilder &builder, Operation *op)
      : builder(op->getLoc(), builder), source(op->getOperand(0)),
        destination(op->getOperand(1)), matrices(matricesOf(op)),
        element(pointsType(op).getElementType()),
        points{pointsType(op).getDimSize(0), pointsType(op).getDimSize(1)} {}

  Operation *filter() {
    return sweep(source, {0, 3}, [&](ValueRange at, Value result) {
      Value f = at[0], c = at[1], zero = index(0);
      Value taps = read(source, {{f, zero, zero, c}, 1, shapeOf(matrices.r)});
      return write(transform(matrices.g, taps), result,
                   {{zero, zero, c, f}, 0, points});
    });
  }

  Operation *input() {
    return sweep(destination, {2, 3, 4, 5}, [&](ValueRange at, Value result) {
      Value window = read(source, imagePatch(at, points));
      return write(transform(matrices.bt, window), result, pointsPatch(at));
    });
  }

  Operation *output() {
    return sweep(source, {2, 3, 4, 5}, [&](ValueRange at, Value result) {
      Value products = read(source, pointsPatch(at));
      Patch tile = imagePatch(at, shapeOf(matrices.m));
      Value init = read(result, tile);
      return write(addScaled(transform(matrices.at, products), init), result,
                   tile);
    });
  }

private:
  bool transforms(unsigned axis) const { return points[axis] != 1; }

  std::array<int64_t, 2> shapeOf(int64_t size) const {
    return {transforms(0) ? size : 1, transforms(1) ? size : 1};
  }

  Value index(int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  }

  Attribute rounded(Rational value) {
    return FloatAttr::get(
        element, value.round(cast<FloatType>(element).getFloatSemantics()));
  }

  Value scalar(Rational value) {
    return arith::ConstantOp::create(builder, cast<TypedAttr>(rounded(value)));
  }

  /// Loops over these dimensions of `shaped`, updating the destination.
  Operation *sweep(Value shaped, ArrayRef<int64_t> dimensions,
                   function_ref<Value(ValueRange, Value)> body) {
    SmallVector<Value> starts(dimensions.size(), index(0)), ends;
    for (int64_t dimension : dimensions) {
      int64_t extent = cast<ShapedType>(shaped.getType()).getDimSize(dimension);
      ends.push_back(
          ShapedType::isStatic(extent)
              ? index(extent)
              : builder.createOrFold<tensor::DimOp>(shaped, dimension));
    }
    SmallVector<Value> steps(ends.size(), index(1));
    scf::LoopNest nest = scf::buildLoopNest(
        builder, builder.getLoc(), starts, ends, steps, destination,
        [&](OpBuilder &, Location, ValueRange at, ValueRange carried) {
          return scf::ValueVector{body(at, carried[0])};
        });
    return nest.loops.front();
  }

  /// `at` is the tile's row and column, the image and the channel.
  Patch pointsPatch(ValueRange at) {
    OpFoldResult zero = builder.getIndexAttr(0);
    return {{zero, zero, at[0], at[1], at[2], at[3]}, 0, points};
  }

  Patch imagePatch(ValueRange at, std::array<int64_t, 2> shape) {
    auto start = [&](unsigned axis) -> Value {
      if (!transforms(axis))
        return at[axis];
      return affine::AffineApplyOp::create(
          builder,
          AffineMap::get(1, 0, builder.getAffineDimExpr(0) * matrices.m),
          at[axis]);
    };
    return {{at[2], start(0), start(1), at[3]}, 1, shape};
  }

  SmallVector<OpFoldResult> ones(const Patch &patch) {
    return SmallVector<OpFoldResult>(patch.offsets.size(),
                                     builder.getIndexAttr(1));
  }

  SmallVector<OpFoldResult> sizes(const Patch &patch) {
    SmallVector<OpFoldResult> result = ones(patch);
    for (auto [axis, size] : llvm::enumerate(patch.shape))
      result[patch.axis + axis] = builder.getIndexAttr(size);
    return result;
  }

  Value read(Value tensor, const Patch &patch) {
    return tensor::ExtractSliceOp::create(
        builder, RankedTensorType::get(patch.shape, element), tensor,
        patch.offsets, sizes(patch), ones(patch));
  }

  Value write(Value matrix, Value tensor, const Patch &patch) {
    return tensor::InsertSliceOp::create(builder, matrix, tensor, patch.offsets,
                                         sizes(patch), ones(patch));
  }

  Value constant(const Matrix &matrix, bool transposed) {
    int64_t rows = matrix.size(), columns = matrix[0].size();
    if (transposed)
      std::swap(rows, columns);
    SmallVector<Attribute> entries;
    for (int64_t i = 0; i < rows; ++i)
      for (int64_t j = 0; j < columns; ++j)
        entries.push_back(rounded(transposed ? matrix[j][i] : matrix[i][j]));
    auto type = RankedTensorType::get({rows, columns}, element);
    return arith::ConstantOp::create(builder,
                                     DenseElementsAttr::get(type, entries));
  }

  Value multiply(Value left, Value right, Value zero) {
    int64_t shape[] = {cast<ShapedType>(left.getType()).getDimSize(0),
                       cast<ShapedType>(right.getType()).getDimSize(1)};
    Value empty = tensor::EmptyOp::create(builder, shape, element);
    Value zeros = linalg::FillOp::create(builder, zero, empty).getResult(0);
    return linalg::MatmulOp::create(builder, ValueRange{left, right}, zeros)
        .getResult(0);
  }

  /// `matrix * patch * transpose(matrix)`, on the axes that are transformed.
  Value transform(const Matrix &matrix, Value patch) {
    Value zero = scalar(0);
    if (transforms(0))
      patch = multiply(constant(matrix, /*transposed=*/false), patch, zero);
    if (transforms(1))
      patch = multiply(patch, constant(matrix, /*transposed=*/true), zero);
    return patch;
  }

  Value addScaled(Value tile, Value init) {
    Rational scale = (transforms(0) ? matrices.scale : 1) *
                     (transforms(1) ? matrices.scale : 1);
    AffineMap identity = builder.getMultiDimIdentityMap(2);
    AffineMap maps[] = {AffineMap::get(2, 0, builder.getContext()), identity,
                        identity};
    SmallVector<utils::IteratorType> loops(2, utils::IteratorType::parallel);
    auto body = [](OpBuilder &inner, Location at, ValueRange values) {
      Value scaled = arith::MulFOp::create(inner, at, values[0], values[1]);
      Value sum = arith::AddFOp::create(inner, at, scaled, values[2]);
      linalg::YieldOp::create(inner, at, sum);
    };
    return linalg::GenericOp::create(builder, init.getType(),
                                     ValueRange{scalar(scale), tile}, init,
                                     maps, loops, body)
        .getResult(0);
  }

  ImplicitLocOpBuilder builder;
  Value source, destination;
  WinogradMatrices matrices;
  Type element;
  std::array<int64_t, 2> points;
};

} // namespace

WinogradMatrices matricesOf(Operation *op) {
  auto fmr = op->getAttrOfType<linalg::WinogradConv2DFmrAttr>("fmr");
  auto [m, r] = linalg::getFmrFromWinogradConv2DFmr(fmr.getValue());
  return linalgMatrices(m, r);
}

bool isPlainTransform(Operation *op) {
  if (whyNotDecomposable(op))
    return false;
  RankedTensorType type = pointsType(op);
  return type.getDimSize(0) * type.getDimSize(1) > 1 &&
         type.getElementTypeBitWidth() >= 32;
}

bool isWinogradTransform(Operation *op) {
  return isa<WinogradFilterTransformOp, WinogradInputTransformOp,
             WinogradOutputTransformOp>(op);
}

std::optional<std::string> whyNotDecomposable(Operation *op) {
  if (!isWinogradTransform(op))
    return "it is not a Winograd transform";
  RankedTensorType type = pointsType(op);
  if (!isa<FloatType>(type.getElementType()))
    return "its matrices hold fractions, so the elements must be floats";
  int64_t alpha = matricesOf(op).alpha();
  for (int64_t points : type.getShape().take_front(2))
    if (points != 1 && points != alpha)
      return "each of its two axes of points must have a static size of 1 or " +
             std::to_string(alpha);
  return std::nullopt;
}

Operation *decomposeWinogradOp(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  Decomposer decomposer(rewriter, op);
  Operation *loop = isa<WinogradFilterTransformOp>(op)  ? decomposer.filter()
                    : isa<WinogradInputTransformOp>(op) ? decomposer.input()
                                                        : decomposer.output();
  rewriter.replaceOp(op, loop);
  return loop;
}

LogicalResult decomposeWinogradOps(Operation *root, bool keepPlain) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isWinogradTransform(op) && !(keepPlain && isPlainTransform(op)))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    if (std::optional<std::string> reason = whyNotDecomposable(op))
      return emitError(op->getLoc())
             << "cannot decompose '" << op->getName() << "': " << *reason;
  IRRewriter rewriter(root->getContext());
  for (Operation *op : ops)
    decomposeWinogradOp(rewriter, op);
  return success();
}

} // namespace tw
