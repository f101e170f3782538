#include "graph/WinogradTransform.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include <numeric>

namespace tw {
namespace {

/// Unlike the program's own `math.fma`, this is fused only where the CPU can.
Expr multiplyAdd(ExprPool &pool, Expr a, Expr b, Expr addend) {
  ExprNode node = *pool.op<math::FmaOp>({a, b, addend});
  node.hint = ExprNode::MayRoundTwice;
  return pool.intern(std::move(node));
}

/// Multiplies by a constant matrix with few operations. The points come in
/// pairs of opposite sign, so rows and columns do too, and share their sums.
class Multiplier {
public:
  Multiplier(ExprPool &pool, const Matrix &matrix)
      : pool(pool), matrix(matrix) {}

  SmallVector<Expr> apply(ArrayRef<Expr> inputs) {
    SmallVector<Expr> outputs;
    for (size_t row = 0; row < matrix.size(); ++row) {
      if (row + 1 == matrix.size() || !mirrors(matrix[row], matrix[row + 1])) {
        outputs.push_back(combinePairs(matrix[row], inputs));
        continue;
      }
      Terms same, opposite;
      for (auto [a, b, input] :
           llvm::zip_equal(matrix[row], matrix[row + 1], inputs))
        if (a != 0)
          (a == b ? same : opposite).emplace_back(a, input);
      Expr even = sum(same);
      Rational factor = opposite.back().first;
      if (even->type.isInteger())
        for (const auto &term : opposite)
          factor = std::gcd(factor.numerator(), term.first.numerator());
      for (auto &term : opposite)
        term.first = term.first / factor;
      Expr odd = sum(opposite);
      outputs.append(
          {addScaled(even, factor, odd), addScaled(even, -factor, odd)});
      ++row;
    }
    return outputs;
  }

private:
  using Terms = SmallVector<std::pair<Rational, Expr>>;

  static bool mirrors(ArrayRef<Rational> a, ArrayRef<Rational> b) {
    bool same = false, opposite = false;
    for (auto [x, y] : llvm::zip_equal(a, b)) {
      if (x != y && x != -y)
        return false;
      if (x != 0)
        (x == y ? same : opposite) = true;
    }
    return same && opposite;
  }

  bool columnsMirror(size_t column) const {
    return column + 1 < matrix[0].size() &&
           llvm::all_of(matrix, [&](const auto &row) {
             return row[column] == row[column + 1] ||
                    row[column] == -row[column + 1];
           });
  }

  Expr combinePairs(ArrayRef<Rational> row, ArrayRef<Expr> inputs) {
    Terms terms;
    for (size_t column = 0; column < row.size(); ++column) {
      Rational weight = row[column];
      if (weight == 0)
        continue;
      Expr input = inputs[column];
      if (columnsMirror(column)) {
        ++column;
        input = addScaled(input, row[column] / weight, inputs[column]);
      }
      terms.emplace_back(weight, input);
    }
    return sum(terms);
  }

  Expr number(Rational value, Type type) {
    if (type.isInteger())
      return pool.number(type, value.numerator());
    return pool.constant(FloatAttr::get(
        type, value.round(cast<FloatType>(type).getFloatSemantics())));
  }

  Expr scaled(Expr term, Rational weight) {
    Expr operands[] = {term, number(weight, term->type)};
    return weight == 1              ? term
           : term->type.isInteger() ? pool.op<arith::MulIOp>(operands)
                                    : pool.op<arith::MulFOp>(operands);
  }

  Expr addScaled(Expr base, Rational weight, Expr term) {
    if (term->type.isInteger())
      return weight.numerator() > 0
                 ? pool.op<arith::AddIOp>({base, scaled(term, weight)})
                 : pool.op<arith::SubIOp>({base, scaled(term, -weight)});
    if (weight == 1)
      return pool.op<arith::AddFOp>({base, term});
    if (weight == -1)
      return pool.op<arith::SubFOp>({base, term});
    return multiplyAdd(pool, term, number(weight, term->type), base);
  }

  Expr sum(Terms terms) {
    // Starting from a weight of one saves a multiplication.
    auto *plain =
        llvm::find_if(terms, [](const auto &term) { return term.first == 1; });
    if (plain != terms.end())
      std::swap(*plain, terms.front());
    Expr total = scaled(terms.front().second, terms.front().first);
    for (auto [factor, term] : llvm::drop_begin(terms))
      total = addScaled(total, factor, term);
    return total;
  }

  ExprPool &pool;
  const Matrix &matrix;
};

} // namespace

void transformWindow(ExprPool &pool, const Matrix &vertical,
                     const Matrix &horizontal,
                     function_ref<Expr(int, int)> input,
                     function_ref<void(int, int, Expr)> use) {
  SmallVector<SmallVector<Expr>> rows(vertical.size());
  for (size_t j = 0; j < horizontal[0].size(); ++j) {
    SmallVector<Expr> column;
    for (size_t i = 0; i < vertical[0].size(); ++i)
      column.push_back(input(i, j));
    for (auto [row, value] :
         llvm::zip_equal(rows, Multiplier(pool, vertical).apply(column)))
      row.push_back(value);
  }
  for (auto [i, row] : llvm::enumerate(rows))
    for (auto [j, value] :
         llvm::enumerate(Multiplier(pool, horizontal).apply(row)))
      use(i, j, value);
}

} // namespace tw
