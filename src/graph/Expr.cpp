#include "graph/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/DenseSet.h"

namespace tw {
namespace {

/// Equal indices may still differ in what is known of their variables, and one
/// stage's bounds must not simplify another's indices.
bool haveSameBounds(const Index &a, const Index &b) {
  for (auto [x, y] : llvm::zip(a.terms(), b.terms()))
    for (auto [p, q] : llvm::zip(x.atoms, y.atoms))
      if (p->bounds != q->bounds || !haveSameBounds(p->left, q->left) ||
          !haveSameBounds(p->right, q->right))
        return false;
  return true;
}

bool areSame(const ExprNode &a, const ExprNode &b) {
  return a.kind == b.kind && a.type == b.type && a.id == b.id &&
         a.value == b.value && a.op == b.op && a.attributes == b.attributes &&
         a.hint == b.hint && a.message == b.message && a.checks == b.checks &&
         a.operands == b.operands && a.indices == b.indices &&
         llvm::equal(a.indices, b.indices, haveSameBounds);
}

size_t hashOf(const ExprNode &node) {
  llvm::hash_code code =
      llvm::hash_combine(node.kind, node.type, node.id, Attribute(node.value),
                         node.op ? node.op->getAsOpaquePointer() : nullptr,
                         llvm::hash_combine_range(node.operands));
  for (const Index &index : node.indices)
    code = llvm::hash_combine(code, index.hash());
  return code;
}

} // namespace

SmallVector<Expr> nodesOf(ArrayRef<Expr> roots) {
  SmallVector<Expr> found;
  llvm::SmallDenseSet<Expr, 32> seen;
  auto reach = [&](ArrayRef<Expr> exprs) {
    for (Expr expr : exprs)
      if (seen.insert(expr).second)
        found.push_back(expr);
  };
  reach(roots);
  for (size_t next = 0; next < found.size(); ++next)
    reach(found[next]->operands);
  llvm::sort(found, [](Expr a, Expr b) { return a->serial < b->serial; });
  return found;
}

bool contains(ArrayRef<Expr> roots, ExprNode::Kind kind) {
  return llvm::any_of(nodesOf(roots),
                      [&](Expr node) { return node->kind == kind; });
}

bool usesVariable(Expr root, int id) {
  return llvm::any_of(nodesOf(root), [&](Expr node) {
    return llvm::any_of(node->indices,
                        [&](const Index &index) { return index.uses(id); });
  });
}

Expr ExprPool::onlyBelow(const Index &index, const Index &end, Expr value) {
  if (provablyAtMost(index + 1, end))
    return value;
  MLIRContext *context = value->type.getContext();
  Type indexType = IndexType::get(context);
  ExprNode comparison =
      *op<arith::CmpIOp>({position(indexType, index), position(indexType, end)},
                         IntegerType::get(context, 1));
  comparison.attributes = DictionaryAttr::get(
      context,
      NamedAttribute("predicate", arith::CmpIPredicateAttr::get(
                                      context, arith::CmpIPredicate::slt)));
  return op<arith::SelectOp>(
      {intern(std::move(comparison)), value, number(value->type, 0)},
      value->type);
}

Expr ExprPool::intern(ExprNode node) {
  size_t hash = hashOf(node);
  auto [first, last] = nodes->byHash.equal_range(hash);
  for (; first != last; ++first)
    if (areSame(*first->second, node))
      return first->second;
  node.serial = nodes->all.size();
  Expr expr = &nodes->all.emplace_back(std::move(node));
  nodes->byHash.emplace(hash, expr);
  return expr;
}

Expr ExprPool::constant(TypedAttr value) {
  return intern({ExprNode::Constant, value.getType(), 0, value});
}

Expr ExprPool::number(Type type, double value) {
  if (isa<FloatType>(type))
    return constant(FloatAttr::get(type, value));
  return constant(IntegerAttr::get(type, int64_t(value)));
}

Expr ExprPool::leaf(ExprNode::Kind kind, Type type, unsigned id) {
  return intern({kind, type, id});
}

Expr ExprPool::position(Type indexType, const Index &index) {
  ExprNode node{ExprNode::Position, indexType};
  node.indices.push_back(index);
  return intern(std::move(node));
}

Expr ExprPool::load(Type type, TensorId tensor, ArrayRef<Index> indices,
                    Expr outside) {
  ExprNode node{ExprNode::Load, type, tensor};
  node.indices.assign(indices.begin(), indices.end());
  if (outside)
    node.operands.push_back(outside);
  return intern(std::move(node));
}

Expr ExprPool::checked(Expr condition, Expr value, StringAttr message) {
  return intern({.kind = ExprNode::Checked,
                 .type = value->type,
                 .message = message,
                 .operands = {condition, value}});
}

Expr ExprPool::convertFloat(Expr value, Type type) {
  if (value->type == type)
    return value;
  if (value->type.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return op<arith::ExtFOp>(value, type);
  return op<arith::TruncFOp>(value, type);
}

SmallVector<Expr>
ExprPool::rewrite(ArrayRef<Expr> roots,
                  function_ref<Expr(Expr, ExprNode &)> change) {
  llvm::SmallDenseMap<Expr, Expr, 32> rebuilt;
  for (Expr old : nodesOf(roots)) {
    ExprNode copy = *old;
    for (Expr &operand : copy.operands)
      operand = rebuilt.lookup(operand);
    Expr replacement = change(old, copy);
    rebuilt[old] = replacement ? replacement : intern(std::move(copy));
  }
  return llvm::map_to_vector(roots,
                             [&](Expr root) { return rebuilt.lookup(root); });
}

Expr ExprPool::replace(Expr root, Expr old, Expr replacement) {
  return rewrite(root, [&](Expr node, ExprNode &) {
    return node == old ? replacement : nullptr;
  })[0];
}

Expr ExprPool::substitute(Expr root, VariableMap variables) {
  return rewrite(root, [&](Expr, ExprNode &node) -> Expr {
    for (Index &index : node.indices)
      index = index.substitute(variables);
    return nullptr;
  })[0];
}

Expr ExprPool::atLoops(Expr root, ArrayRef<Index> loops) {
  return substitute(root, [&](int id) {
    return id >= 0 ? std::optional(loops[id]) : std::nullopt;
  });
}

Index atLoops(const Index &index, ArrayRef<Index> loops) {
  return index.substitute([&](int id) {
    return id >= 0 ? std::optional(loops[id]) : std::nullopt;
  });
}

} // namespace tw
