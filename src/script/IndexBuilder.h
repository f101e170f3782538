/// Turns symbolic indices and boxes into ops.
#pragma once

#include "analysis/Symbols.h"
#include "mlir/IR/PatternMatch.h"

namespace tw {

/// Builds at the rewriter's insertion point, and builds each index once. So the
/// insertion point may only move to where all that was built is visible.
class IndexBuilder {
public:
  IndexBuilder(RewriterBase &rewriter, Location location, Symbols &symbols)
      : rewriter(rewriter), location(location), symbols(symbols) {}

  /// A builder for a region, which uses what this one has built. What it builds
  /// itself is forgotten with it.
  IndexBuilder nested() const;

  template <typename OpType, typename... Arguments>
  OpType create(Arguments &&...arguments) {
    return OpType::create(rewriter, location,
                          std::forward<Arguments>(arguments)...);
  }

  Value value(const Index &index);
  OpFoldResult folded(const Index &index);
  SmallVector<OpFoldResult> folded(ArrayRef<Index> indices);

  struct Slice {
    SmallVector<OpFoldResult> offsets, sizes, strides;
  };
  /// The operands of a slice of `whole`, which may be null.
  Slice folded(const Box &box, Value whole);

  /// A `tensor.extract_slice` or a `memref.subview`.
  Value slice(Value source, const Box &box);
  /// The part `wanted` of a tensor that holds `held`.
  Value narrow(Value tensor, const Box &held, const Box &wanted);
  Value insert(Value tile, Value destination, const Box &box);
  Value empty(ArrayRef<Index> shape, Type element);
  /// Adds a `tensor.cast` where the type differs.
  Value cast(Value tensor, Type type);

  RewriterBase &rewriter;
  Location location;
  Symbols &symbols;

private:
  struct Operands {
    SmallVector<Value> dimensions, symbols;
  };

  Value build(const Index &index);
  Value variable(int id);
  AffineExpr expression(const Index &index, Operands &operands);
  AffineExpr expression(Index::Term term, Operands &operands);
  AffineExpr factor(const Index::Term &lone, Operands &operands);
  /// How far a loop's induction variable has come.
  AffineExpr distance(const Symbols::Meaning &loop, Operands &operands);
  AffineExpr symbol(Value value, Operands &operands);
  template <typename OpType> Value affineOp(ArrayRef<Index> results);
  bool isVisible(Value value) const;

  const IndexBuilder *enclosing = nullptr;
  std::unordered_map<Index, Value, IndexHash> built;
  /// The abbreviations down to this id have been looked at.
  int lastAbbreviation = 0;
};

/// The type of a tensor with that shape: static where an extent is constant.
RankedTensorType tensorType(ArrayRef<Index> shape, Type element);

} // namespace tw
