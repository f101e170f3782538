// The linalg ops that are not a loop nest around a body.
#include "interpreter/Machine.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw::interpreter {
namespace {

template <typename Kind> ScalarOp arithmetic(Machine &machine, Value like) {
  return machine.binary(Kind::getOperationName(), like.getType());
}

Data softmax(Machine &machine, linalg::SoftmaxOp op) {
  View input = machine.view(op.getInput());
  ScalarOp larger = arithmetic<arith::MaxNumFOp>(machine, op.getInput()),
           subtract = arithmetic<arith::SubFOp>(machine, op.getInput()),
           exp = arithmetic<math::ExpOp>(machine, op.getInput()),
           add = arithmetic<arith::AddFOp>(machine, op.getInput()),
           divide = arithmetic<arith::DivFOp>(machine, op.getInput());
  View result = View::filled(input.sizes);
  Indices rows = input.sizes;
  int64_t length = std::exchange(rows[op.getDimension()], 1);
  forEachPosition(rows, [&](ArrayRef<int64_t> row) {
    Indices at(row);
    int64_t &i = at[op.getDimension()];
    Scalar most = Scalar::ofReal(-INFINITY), sum = Scalar::ofReal(0);
    for (i = 0; i < length; ++i)
      most = larger(most, machine.read(input.at(at), op), {});
    for (i = 0; i < length; ++i) {
      result.cell(at) =
          exp(subtract(machine.read(input.at(at), op), most, {}), {}, {});
      sum = add(sum, result.at(at), {});
    }
    for (i = 0; i < length; ++i)
      result.cell(at) = divide(result.at(at), sum, {});
  });

  View output = machine.view(op.getOutput());
  requireSameSizes(input.sizes, output.sizes);
  if (op->getNumResults() == 0)
    output.assign(result);
  return {result};
}

/// Visits each position of the packed operand with its unpacked position, which
/// may lie in the padding.
template <typename PackingOp>
void forEachPacked(
    Machine &machine, PackingOp op, const View &packed, const View &plain,
    function_ref<void(ArrayRef<int64_t>, ArrayRef<int64_t>)> visit) {
  Indices tiles = machine.integers(op.getMixedTiles());
  ArrayRef<int64_t> order = op.getOuterDimsPerm(), tiled = op.getInnerDimsPos();
  requireSameSizes(tiles, ArrayRef(packed.sizes).drop_front(plain.rank()));
  auto unpacked = [&](ArrayRef<int64_t> at) {
    Indices position(plain.rank());
    for (size_t d = 0; d < plain.rank(); ++d)
      position[order.empty() ? d : order[d]] = at[d];
    for (auto [inner, d] : llvm::enumerate(tiled))
      position[d] = position[d] * tiles[inner] + at[plain.rank() + inner];
    return position;
  };
  Indices end = packed.sizes;
  std::fill(end.begin() + plain.rank(), end.end(), 0);
  for (auto [covered, size] : llvm::zip_equal(unpacked(end), plain.sizes))
    if (covered < size)
      fault("has extents that disagree: tiles of " + spell(packed.sizes) +
            " do not cover " + spell(plain.sizes));
  forEachPosition(packed.sizes,
                  [&](ArrayRef<int64_t> at) { visit(at, unpacked(at)); });
}

View pack(Machine &machine, linalg::PackOp op) {
  View source = machine.view(op.getSource());
  View result = machine.takeForWriting(op.getDest());
  Value padding = op.getPaddingValue();
  forEachPacked(machine, op, result, source, [&](auto packed, auto plain) {
    result.cell(packed) = padding && !source.contains(plain)
                              ? machine.get(padding).element()
                              : source.at(plain);
  });
  return result;
}

View unpack(Machine &machine, linalg::UnPackOp op) {
  View source = machine.view(op.getSource());
  View result = machine.takeForWriting(op.getDest());
  forEachPacked(machine, op, source, result, [&](auto packed, auto plain) {
    if (result.contains(plain))
      result.cell(plain) = source.at(packed);
  });
  return result;
}

/// Whole numbers over one divisor.
struct Matrix {
  double divisor;
  std::vector<std::vector<int>> rows;
  int64_t height() const { return rows.size(); }
  int64_t width() const { return rows[0].size(); }
};

/// The matrices are part of the three ops' meaning. They are spelled out, so
/// that the compiler's generator is checked against something else.
struct WinogradMatrices {
  Matrix filter, input, output;
};

WinogradMatrices matricesOf(linalg::WinogradConv2DFmr variant) {
  switch (variant) {
  case linalg::WinogradConv2DFmr::F_2_3:
    return {{2, {{-2, 0, 0}, {1, -1, 1}, {1, 1, 1}, {0, 0, 2}}},
            {1, {{-1, 0, 1, 0}, {0, -1, 1, 0}, {0, 1, 1, 0}, {0, -1, 0, 1}}},
            {1, {{1, 1, 1, 0}, {0, -1, 1, 1}}}};
  case linalg::WinogradConv2DFmr::F_4_3:
    return {{12,
             {{12, 0, 0},
              {-4, 4, -4},
              {-4, -4, -4},
              {1, -2, 4},
              {1, 2, 4},
              {0, 0, 12}}},
            {16,
             {{4, 0, -5, 0, 1, 0},
              {0, 4, -4, -1, 1, 0},
              {0, -4, -4, 1, 1, 0},
              {0, 4, -2, -4, 2, 0},
              {0, -4, -2, 4, 2, 0},
              {0, 4, 0, -5, 0, 1}}},
            {1,
             {{4, 8, 8, 4, 4, 0},
              {0, -8, 8, -8, 8, 0},
              {0, 8, 8, 16, 16, 0},
              {0, -8, 8, -32, 32, 16}}}};
  case linalg::WinogradConv2DFmr::F_2_5:
    return {{60,
             {{60, 0, 0, 0, 0},
              {10, -10, 10, -10, 10},
              {-10, -10, -10, -10, -10},
              {-16, 8, -4, 2, -1},
              {1, 2, 4, 8, 16},
              {0, 0, 0, 0, 60}}},
            {16,
             {{2, 3, -4, -3, 2, 0},
              {0, 2, 1, -5, 2, 0},
              {0, -2, -5, -1, 2, 0},
              {0, 4, -2, -4, 2, 0},
              {0, -2, -4, 2, 4, 0},
              {0, 2, 3, -4, -3, 2}}},
            {1, {{8, 16, 16, 32, 16, 0}, {0, -16, 16, -16, 32, 8}}}};
  }
  llvm_unreachable("unknown Winograd variant");
}

/// Multiplies a tile by a matrix on both sides. A side on which the transformed
/// tile has extent 1 is left alone.
class TileTransform {
public:
  TileTransform(Machine &machine, Operation *op, const Matrix &matrix,
                ArrayRef<int64_t> transformed)
      : machine(machine), op(op),
        left(transformed[0] == 1 ? Matrix{1, {{1}}} : matrix),
        right(transformed[1] == 1 ? Matrix{1, {{1}}} : matrix),
        add(arithmetic<arith::AddFOp>(machine, op->getResult(0))),
        multiply(arithmetic<arith::MulFOp>(machine, op->getResult(0))) {
    if (!add.out.semantics)
      fault("has no meaning on integers");
  }

  /// `sum` plus element (`row`, `column`) of the transformed tile.
  Scalar apply(int64_t row, int64_t column, const Scalar &sum,
               function_ref<Scalar(int64_t, int64_t)> tile) const {
    Scalar total = Scalar::ofReal(0);
    for (auto [j, across] : llvm::enumerate(right.rows.at(column))) {
      Scalar inner = Scalar::ofReal(0);
      for (auto [i, down] : llvm::enumerate(left.rows.at(row)))
        inner =
            addScaled(inner, machine.read(tile(i, j), op), down / left.divisor);
      total = addScaled(total, inner, across / right.divisor);
    }
    return add(machine.read(sum, op), total, {});
  }

  Machine &machine;
  Operation *op;
  Matrix left, right;

private:
  Scalar addScaled(const Scalar &sum, const Scalar &value,
                   double factor) const {
    return add(sum, multiply(value, Scalar::ofReal(factor), {}), {});
  }
  ScalarOp add, multiply;
};

/// (f, h, w, c) to (row, column, c, f).
View filterTransform(Machine &machine, linalg::WinogradFilterTransformOp op) {
  View filter = machine.view(op.getFilter());
  Indices sizes = machine.view(op.getOutput()).sizes;
  TileTransform transform(machine, op, matricesOf(op.getFmr()).filter, sizes);
  requireSameSizes(sizes, {transform.left.height(), transform.right.height(),
                           filter.sizes[3], filter.sizes[0]});
  return View::generate(sizes, [&](ArrayRef<int64_t> at) {
    return transform.apply(at[0], at[1], {}, [&](int64_t i, int64_t j) {
      return filter.at({at[3], i, j, at[2]});
    });
  });
}

/// (n, h, w, c) to (row, column, tile row, tile column, n, c).
View inputTransform(Machine &machine, linalg::WinogradInputTransformOp op) {
  View input = machine.view(op.getInput());
  Indices sizes = machine.view(op.getOutput()).sizes;
  WinogradMatrices matrices = matricesOf(op.getFmr());
  TileTransform transform(machine, op, matrices.input, sizes);
  requireSameSizes(sizes, {transform.left.height(), transform.right.height(),
                           sizes[2], sizes[3], input.sizes[0], input.sizes[3]});
  int64_t down = sizes[0] == 1 ? 1 : matrices.output.height();
  int64_t across = sizes[1] == 1 ? 1 : matrices.output.height();
  return View::generate(sizes, [&](ArrayRef<int64_t> at) {
    return transform.apply(at[0], at[1], {}, [&](int64_t i, int64_t j) {
      return input.at({at[4], at[2] * down + i, at[3] * across + j, at[5]});
    });
  });
}

/// (row, column, tile row, tile column, n, f) added to (n, h, w, f).
View outputTransform(Machine &machine, linalg::WinogradOutputTransformOp op) {
  View value = machine.view(op.getValue()), init = machine.view(op.getOutput());
  TileTransform transform(machine, op, matricesOf(op.getFmr()).output,
                          value.sizes);
  int64_t down = transform.left.height(), across = transform.right.height();
  requireSameSizes(init.sizes, {value.sizes[4], value.sizes[2] * down,
                                value.sizes[3] * across, value.sizes[5]});
  return View::generate(init.sizes, [&](ArrayRef<int64_t> at) {
    return transform.apply(
        at[1] % down, at[2] % across, init.at(at), [&](int64_t i, int64_t j) {
          return value.at({i, j, at[1] / down, at[2] / across, at[0], at[3]});
        });
  });
}

} // namespace

void addLinalgOps(Handlers &handlers) {
  using namespace linalg;
  handlers.add<IndexOp>([](Machine &machine, IndexOp op) {
    return Scalar{machine.iteration[op.getDim()]};
  });
  handlers.add<SoftmaxOp, softmax>();
  handlers.add<PackOp, pack>();
  handlers.add<UnPackOp, unpack>();
  handlers.add<WinogradFilterTransformOp, filterTransform>();
  handlers.add<WinogradInputTransformOp, inputTransform>();
  handlers.add<WinogradOutputTransformOp, outputTransform>();
}

} // namespace tw::interpreter
