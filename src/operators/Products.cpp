#include "operators/Products.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::ops {
namespace {

/// A letter, or a negative number for an axis under the ellipsis.
using Labels = std::vector<int>;

struct Labelled {
  Tensor tensor;
  Labels labels;
};

/// `hidden` axes stand for the ellipsis, if there is one.
Labels parseLabels(StringRef term, int64_t hidden) {
  Labels labels;
  for (bool hasEllipsis = false; !term.empty();) {
    if (!hasEllipsis && term.consume_front("...")) {
      hasEllipsis = true;
      llvm::append_range(labels, llvm::seq<int>(-std::max<int>(hidden, 0), 0));
      continue;
    }
    refuseUnless(llvm::isAlpha(term.front()), "its equation is malformed");
    labels.push_back(term.front());
    term = term.drop_front();
  }
  return labels;
}

/// Multiplies `operands`, and sums over the labels that are not `kept`.
Labelled contract(Builder &b, ArrayRef<Labelled> operands, const Labels &kept) {
  Labels loops = kept;
  std::map<int, Index> extents;
  for (const auto &[tensor, labels] : operands)
    for (auto [label, extent] : llvm::zip_equal(labels, tensor.shape)) {
      Index &known = extents.try_emplace(label, 1).first->second;
      known = broadcastShapes(b, known, extent)[0];
      if (!llvm::is_contained(loops, label))
        loops.push_back(label);
    }
  auto shapeOf = [&](ArrayRef<int> labels) {
    Shape shape;
    for (int label : labels)
      shape.push_back(extents[label]);
    return shape;
  };
  Tensors sources;
  for (const auto &[tensor, labels] : operands)
    sources.push_back(stretch(b, tensor, shapeOf(labels)));
  auto term = [&](At at, At inner) {
    Point point = joined(at, inner);
    Scalar total;
    for (auto [source, operand] : llvm::zip_equal(sources, operands)) {
      Point own;
      for (int label : operand.labels)
        own.push_back(point[llvm::find(loops, label) - loops.begin()]);
      Scalar factor = b.readBroadcast(source, own);
      total = total.builder ? total * factor : factor;
    }
    return total;
  };
  if (loops.size() == kept.size())
    return {b.compute(shapeOf(kept), [&](At at) { return term(at, {}); }),
            kept};
  return {b.sum(b.fill(shapeOf(kept), b.number(sources[0].element, 0)),
                shapeOf(ArrayRef(loops).drop_front(kept.size())), term),
          kept};
}

} // namespace

Type Factor::sumType() const {
  Type type = values.element;
  return type.isInteger() && type.getIntOrFloatBitWidth() < 32
             ? IntegerType::get(type.getContext(), 32)
             : type;
}

Scalar Factor::read(Builder &b, At at) const {
  Scalar value = b.read(values, at).to(sumType());
  return zero ? value - b.readBroadcast(zero, at).to(sumType()) : value;
}

Tensor matmul(Builder &b, Factor left, Factor right) {
  refuseUnless(left.values.rank() && right.values.rank(),
               "a factor of a matrix product has rank 0");
  bool hasRows = left.values.rank() > 1, hasColumns = right.values.rank() > 1;
  Index depth = b.requireEqual(left.values.extent(-1),
                               right.values.extent(hasColumns ? -2 : -1),
                               "the inner extents of the product");
  Shape batch = broadcastShapes(b, left.values.shape.drop_back(1 + hasRows),
                                right.values.shape.drop_back(1 + hasColumns));
  Shape shape = batch;
  if (hasRows)
    shape.push_back(left.values.extent(-2));
  if (hasColumns)
    shape.push_back(right.values.extent(-1));
  for (Factor *factor : {&left, &right}) {
    Tensor &values = factor->values;
    values = stretch(b, values, joined(batch, values.shape.take_back(2)));
    if (factor->zero)
      factor->zero = stretch(b, factor->zero, values.shape);
  }
  auto read = [&](const Factor &factor, At outer, At matrix) {
    ArrayRef<Index> own = factor.values.shape.drop_back(matrix.size());
    Point at(outer.take_back(own.size()));
    for (auto [coordinate, extent] : llvm::zip_equal(at, own))
      if (b.same(extent, 1))
        coordinate = b.integer(0);
    return factor.read(b, joined(at, matrix));
  };
  return b.sum(
      b.fill(shape, b.number(left.sumType(), 0)), depth, [&](At at, At k) {
        At outer = at.take_front(batch.size());
        Scalar x =
            read(left, outer, joined(at.slice(batch.size(), hasRows), k));
        return x * read(right, outer, joined(k, at.take_back(hasColumns)));
      });
}

Tensor einsum(Builder &b, StringRef equation, ArrayRef<Tensor> operands) {
  std::string text = equation.str();
  llvm::erase(text, ' ');
  auto [inputs, output] = StringRef(text).split("->");
  SmallVector<StringRef> terms(llvm::split(inputs, ','));
  refuseUnless(terms.size() == operands.size() && !operands.empty(),
               "its equation does not have a term for each operand");
  std::vector<Labelled> pending;
  std::map<int, int> uses;
  for (auto [term, operand] : llvm::zip_equal(terms, operands)) {
    Labels labels = parseLabels(term, operand.rank() + 3 - term.size());
    refuseUnless(labels.size() == operand.shape.size(),
                 "a term of its equation does not fit its operand's rank");
    for (int label : labels)
      ++uses[label];
    pending.push_back({operand, labels});
  }

  Labels result;
  if (StringRef(text).contains("->"))
    result = parseLabels(output, uses.empty() ? 0 : -uses.begin()->first);
  else
    for (auto [label, count] : uses)
      if (label < 0 || count == 1)
        result.push_back(label);
  for (int label : result)
    refuseUnless(uses.contains(label) && llvm::count(result, label) == 1,
                 "its equation's result has a new or repeated letter");

  // Two at a time, so that a chain of products costs their sum.
  while (pending.size() > 2) {
    Labels needed;
    for (int label : llvm::concat<int>(pending[0].labels, pending[1].labels)) {
      auto has = [&](const Labelled &later) {
        return llvm::is_contained(later.labels, label);
      };
      if (!llvm::is_contained(needed, label) &&
          (llvm::is_contained(result, label) ||
           llvm::any_of(llvm::drop_begin(pending, 2), has)))
        needed.push_back(label);
    }
    pending[1] = contract(b, ArrayRef(pending).take_front(2), needed);
    pending.erase(pending.begin());
  }
  return contract(b, pending, result).tensor;
}

Tensor determinant(Builder &b, const Tensor &x) {
  Index order =
      b.requireEqual(x.extent(-1), x.extent(-2), "a matrix's extents");
  Index count = product(x.shape.drop_back(2));
  Tensor matrices =
      convert(b, reshape(b, x, {count, order, order}), widened(x.element));
  // Gaussian elimination, with the largest pivot of each column.
  Tensors last = b.repeat(
      order, {matrices, b.fill(count, b.number(matrices.element, 1))},
      [&](Scalar k, Builder::Carried now) {
        Tensor sizes = b.compute({count, order}, [&](At at) {
          return select(at[1] < k, -1, abs(b.read(now[0], {at[0], at[1], k})));
        });
        Tensor pivots = argExtremum(b, sizes, 1, true, false);
        auto swapped = [&](Scalar matrix, Scalar row, Scalar column) {
          Scalar pivot = b.read(pivots, {matrix, 0});
          Scalar source =
              select(equal(row, k), pivot, select(equal(row, pivot), k, row));
          return b.read(now[0], {matrix, source, column});
        };
        Tensor reduced = b.compute(matrices.shape, [&](At at) {
          Scalar pivot = swapped(at[0], k, k),
                 own = swapped(at[0], at[1], at[2]);
          Scalar multiple = swapped(at[0], at[1], k) / pivot;
          return select((at[1] <= k) | equal(pivot, 0), own,
                        own - multiple * swapped(at[0], k, at[2]));
        });
        Tensor running = b.compute(count, [&](At at) {
          Scalar value = b.read(now[1], at) * swapped(at[0], k, k);
          return select(equal(b.read(pivots, {at[0], 0}), k), value, -value);
        });
        return Tensors{reduced, running};
      });
  return convert(b, reshape(b, last[1], x.shape.drop_back(2)), x.element);
}

} // namespace tw::ops
