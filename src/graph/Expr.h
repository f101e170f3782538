/// The scalar computation of one element, as a shared, immutable DAG.
#pragma once

#include "mlir/IR/Builders.h"
#include "symbolic/Index.h"
#include "llvm/ADT/DenseMap.h"
#include <deque>
#include <unordered_map>

namespace tw {

using TensorId = unsigned;

struct ExprNode;
/// Equal computations are one node, so pointers compare them.
using Expr = const ExprNode *;

struct ExprNode {
  enum Kind {
    /// `value`.
    Constant,
    /// The scalar argument numbered `id`.
    Parameter,
    /// `indices[0]`, as a value of type `index`.
    Position,
    /// Tensor `id` at `indices`. With an operand, the load is guarded: it has
    /// that value wherever the indices leave the tensor. With a wider type than
    /// the tensor's, it reads a word of neighbours along the innermost axis.
    Load,
    /// Tensor `id` at computed indices, the operands.
    Gather,
    /// The running value of the stage's reduction `id`.
    Accumulator,
    /// An op of `arith` or `math`, with its `attributes`.
    Op,
    /// The sum of the products of the elements in two words, the rows' and the
    /// columns', by row `id` of `productInstructions`.
    Dot,
    /// The second operand, once the first is true. Otherwise the program
    /// fails, with `message`.
    Checked,
  };

  /// What a rewrite knows of an op, that makes it cheaper to compute.
  enum Hint {
    None,
    /// An `fma` that need be fused only where the CPU can.
    MayRoundTwice,
    /// An `exp` whose argument is never above zero.
    NotPositive,
    /// A maximum for which either zero will do.
    EitherZero,
  };

  Kind kind;
  Type type;
  unsigned id = 0;
  TypedAttr value;
  std::optional<OperationName> op;
  DictionaryAttr attributes;
  Hint hint = None;
  StringAttr message;
  /// Of a guarded load that is being emitted, two bits per dimension: whether
  /// to check its low end, and its high end.
  uint64_t checks = 0;
  SmallVector<Index, 4> indices;
  SmallVector<Expr, 2> operands;
  /// The order of creation. Rewrites keep it, and code is emitted in it.
  unsigned serial = 0;

  bool readsTensor() const { return kind == Load || kind == Gather; }
  bool isGuarded() const { return kind == Load && !operands.empty(); }
  template <typename... Ops> bool is() const {
    return op && ((op->getTypeID() == TypeID::get<Ops>()) || ...);
  }
};

/// Every node that `roots` reach, operands first.
SmallVector<Expr> nodesOf(ArrayRef<Expr> roots);
bool contains(ArrayRef<Expr> roots, ExprNode::Kind kind);
bool usesVariable(Expr root, int id);

using VariableMap = function_ref<std::optional<Index>(int)>;

/// Makes and owns expressions. They never change, so copies of a pool share
/// them.
class ExprPool {
public:
  Expr constant(TypedAttr value);
  Expr number(Type type, double value);
  Expr leaf(ExprNode::Kind kind, Type type, unsigned id);
  Expr position(Type indexType, const Index &index);
  Expr load(Type type, TensorId tensor, ArrayRef<Index> indices,
            Expr outside = nullptr);
  /// The result has the first operand's type unless `type` is given.
  template <typename OpType> Expr op(ArrayRef<Expr> operands, Type type = {}) {
    Type result = type ? type : operands[0]->type;
    ExprNode node{ExprNode::Op, result};
    node.op = OperationName(OpType::getOperationName(), result.getContext());
    node.operands.assign(operands.begin(), operands.end());
    return intern(std::move(node));
  }
  Expr checked(Expr condition, Expr value, StringAttr message);
  /// `value` as another float type.
  Expr convertFloat(Expr value, Type type);
  /// `value` where `index < end`, and zero elsewhere.
  Expr onlyBelow(const Index &index, const Index &end, Expr value);
  Expr intern(ExprNode node);

  /// Rebuilds `roots` from the leaves up. `change` sees each old node and a
  /// copy of it with new operands. It may edit the copy, or return a
  /// replacement.
  SmallVector<Expr> rewrite(ArrayRef<Expr> roots,
                            function_ref<Expr(Expr, ExprNode &)> change);
  Expr replace(Expr root, Expr old, Expr replacement);
  Expr substitute(Expr root, VariableMap variables);
  /// Gives loop `i` the value `loops[i]`.
  Expr atLoops(Expr root, ArrayRef<Index> loops);

private:
  struct Nodes {
    std::deque<ExprNode> all;
    std::unordered_multimap<size_t, Expr> byHash;
  };
  std::shared_ptr<Nodes> nodes = std::make_shared<Nodes>();
};

/// `index` with the value `loops[i]` for loop `i`.
Index atLoops(const Index &index, ArrayRef<Index> loops);

} // namespace tw
