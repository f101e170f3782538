#include "import/Body.h"
#include "analysis/IndexOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "support/Diagnostics.h"

namespace tw {
namespace {

bool isScalar(Type type) { return storageBytes(type) != 0; }

/// Whether `value` is an index that follows from the loops and from outside.
bool isPosition(Value value, Block &body) {
  if (value.getParentBlock() != &body)
    return true;
  Operation *op = value.getDefiningOp();
  if (!op)
    return !isa<linalg::LinalgOp>(body.getParentOp());
  return isa<linalg::IndexOp, arith::ConstantOp, affine::AffineApplyOp>(op);
}

bool isSimple(Operation &op, Block &body) {
  if (isa<linalg::IndexOp, cf::AssertOp>(op) ||
      op.hasTrait<OpTrait::IsTerminator>())
    return true;
  if (isa<affine::AffineApplyOp>(op))
    return llvm::all_of(op.getOperands(),
                        [&](Value value) { return isPosition(value, body); });
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return isScalar(extract.getType()) &&
           !extract.getTensor().getType().getEncoding();
  return isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
             op.getDialect()) &&
         op.getNumResults() == 1 &&
         llvm::all_of(op.getOperandTypes(), isScalar) &&
         llvm::all_of(op.getResultTypes(), isScalar);
}

class BodyImporter {
public:
  BodyImporter(Graph &graph, ArrayRef<Index> loops, Captures captures)
      : graph(graph), pool(graph.pool), loops(loops), captures(captures) {}

  SmallVector<Expr> run(Block &body, ArrayRef<Expr> arguments) {
    for (auto [argument, expr] :
         llvm::zip_equal(body.getArguments(), arguments))
      values[argument] = expr;
    for (Operation &op : body.without_terminator()) {
      if (auto check = dyn_cast<cf::AssertOp>(op))
        checks.emplace_back(
            valueOf(check.getArg()),
            StringAttr::get(op.getContext(),
                            withPlace(op.getLoc(), check.getMsg())));
      else
        values[op.getResult(0)] = convert(&op);
    }
    SmallVector<Expr> yielded = valuesOf(body.getTerminator()->getOperands());
    for (Expr &value : yielded)
      for (auto [condition, message] : checks)
        value = pool.checked(condition, value, message);
    return yielded;
  }

private:
  Expr valueOf(Value value) {
    Expr known = values.lookup(value);
    return known ? known : captures.scalar(value);
  }

  SmallVector<Expr> valuesOf(ValueRange range) {
    return llvm::map_to_vector(range,
                               [&](Value value) { return valueOf(value); });
  }

  static std::optional<SmallVector<Index>> asIndices(ArrayRef<Expr> exprs) {
    SmallVector<Index> indices;
    for (Expr expr : exprs) {
      if (expr->kind != ExprNode::Position)
        return std::nullopt;
      indices.push_back(expr->indices[0]);
    }
    return indices;
  }

  Expr convert(Operation *op) {
    Type type = op->getResult(0).getType();
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      return pool.position(type, loops[index.getDim()]);
    if (isa<arith::ConstantOp>(op))
      return captures.scalar(op->getResult(0));
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return gather(captures.tensor(extract.getTensor()),
                    valuesOf(extract.getIndices()));

    SmallVector<Expr> operands = valuesOf(op->getOperands());
    if (asIndices(operands))
      if (std::optional<Index> index = readIndexOp(
              op, [&](Value operand) { return valueOf(operand)->indices[0]; }))
        return pool.position(type, *index);

    // Sums are recognised by their addition.
    if (isa<math::FmaOp>(op) && operands[2]->kind == ExprNode::Accumulator)
      return pool.op<arith::AddFOp>(
          {operands[2], pool.op<arith::MulFOp>({operands[0], operands[1]})});

    // These flags only allow a less exact result.
    NamedAttrList attributes(op->getAttrDictionary());
    attributes.erase("fastmath");
    attributes.erase("overflowFlags");
    ExprNode node{ExprNode::Op, type};
    if (!attributes.empty())
      node.attributes = attributes.getDictionary(op->getContext());
    if (isa<arith::MaximumFOp>(op) &&
        bitEnumContainsAll(cast<arith::ArithFastMathInterface>(op)
                               .getFastMathFlagsAttr()
                               .getValue(),
                           arith::FastMathFlags::nsz))
      node.hint = ExprNode::EitherZero;
    node.op = op->getName();
    node.operands.assign(operands);
    return pool.intern(std::move(node));
  }

  Expr gather(TensorId tensor, ArrayRef<Expr> at) {
    const Tensor &source = graph.tensors[tensor];
    auto isInside = [](const Index &index, const Index &extent) {
      return provablyAtMost(0, index) && provablyAtMost(index + 1, extent);
    };
    std::optional<SmallVector<Index>> indices = asIndices(at);
    if (indices && llvm::equal(*indices, source.shape, isInside))
      return graph.load(tensor, *indices);
    ExprNode node{ExprNode::Gather, source.element, tensor};
    node.operands.assign(at.begin(), at.end());
    return pool.intern(std::move(node));
  }

  Graph &graph;
  ExprPool &pool;
  ArrayRef<Index> loops;
  Captures captures;
  DenseMap<Value, Expr> values;
  SmallVector<std::pair<Expr, StringAttr>> checks;
};

} // namespace

bool isSimpleBody(Block &body) {
  return llvm::all_of(body.getArgumentTypes(), isScalar) &&
         llvm::all_of(body, [&](Operation &op) { return isSimple(op, body); });
}

SmallVector<Expr> importBody(Graph &graph, Block &body,
                             ArrayRef<Expr> arguments, ArrayRef<Index> loops,
                             Captures captures) {
  return BodyImporter(graph, loops, captures).run(body, arguments);
}

} // namespace tw
