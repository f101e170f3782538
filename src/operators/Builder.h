/// Writes Linalg on tensors whose extents are symbolic. Small tensors that
/// follow from constants and extents are evaluated instead, so arithmetic on
/// shapes never reaches the program as tensors.
#pragma once

#include "mlir/IR/Builders.h"
#include "operators/Extents.h"
#include "operators/Scalar.h"
#include <deque>

namespace tw::ops {

using Shape = std::vector<Index>;

/// A handle that lasts as long as its builder. It may be absent.
struct Tensor {
  Type element;
  ArrayRef<Index> shape;
  /// Its contents are the first of these that is set, or else it is empty.
  Value value;
  ElementsAttr constant;
  ArrayRef<Scalar> known;

  explicit operator bool() const { return bool(element); }
  int64_t rank() const { return shape.size(); }
  Index size() const { return product(shape); }
  /// Whether its elements can be read without running the program.
  bool isKnown() const { return !value; }
  /// Counts a negative `axis` from the end, and refuses one that it lacks.
  int64_t axis(int64_t axis) const;
  const Index &extent(int64_t at) const { return shape[axis(at)]; }
};

using Tensors = std::vector<Tensor>;

int64_t axisAmong(int64_t axis, int64_t rank);
/// The extents, where all are constant.
std::optional<SmallVector<int64_t>> staticShape(ArrayRef<Index> shape);

class Builder {
public:
  /// Appends to `entry`, the body of a function.
  Builder(Block &entry, Location location);

  Location location;
  /// What is being built, to lead the messages of failures at run time.
  std::string subject;
  Extents extents;
  const Type i1, i8, u8, i32, i64, u64, f32, f64;

  // Scalars.

  Scalar number(Type type, double value);
  Scalar whole(Type type, const Index &value);
  Scalar integer(const Index &value) { return whole(i64, value); }
  Scalar truth(bool value) { return whole(i1, value); }
  Scalar lowest(Type type);
  Scalar highest(Type type);
  /// An integer as an extent. One that depends on data becomes a new symbol.
  Index indexOf(Scalar scalar, Bounds bounds = {});

  // Conditions. One that is sure to fail is refused, and others are asserted.

  void check(Scalar holds, const Twine &message);
  void requireAtMost(const Index &a, const Index &b, const Twine &message);
  /// Returns the simpler of the two.
  Index requireEqual(const Index &a, const Index &b, const Twine &what);
  void requireShape(const Tensor &tensor, ArrayRef<Index> shape,
                    const Twine &what);
  bool same(const Index &a, const Index &b) const {
    return extents.provesEqual(a, b);
  }

  // Tensors.

  /// A value from outside, with a new symbol for each dynamic extent.
  Tensor adopt(Type element, Value value);
  Tensor constant(Type element, ElementsAttr elements);
  Tensor fromScalars(Type element, ArrayRef<Index> shape, At elements);
  Tensor fromScalar(Scalar scalar) {
    return fromScalars(scalar.type, {}, scalar);
  }
  Tensor fill(ArrayRef<Index> shape, Scalar value);
  /// `tensor`, with what has been learnt of its extents since it was made.
  Tensor refreshed(Tensor tensor);

  /// The caller keeps `at` inside the tensor.
  Scalar read(const Tensor &tensor, At at);
  Scalar read(const Tensor &tensor, std::initializer_list<Operand> at);
  /// Reads at the last coordinates of `at`, and at 0 where an extent is 1.
  Scalar readBroadcast(const Tensor &tensor, At at);
  /// All elements of a small tensor with static extents, in order.
  Point elementsOf(const Tensor &tensor);
  /// The element of a tensor that has just one.
  Scalar only(const Tensor &tensor);
  /// `tensor` with one element replaced.
  Tensor write(const Tensor &tensor, At at, Scalar value);

  // Structured ops. A body reads tensors with `read`, which makes them operands
  // where its coordinates are affine.

  Tensor compute(ArrayRef<Index> shape, function_ref<Scalar(At)> element);
  /// Updates each element of `inits` at every point of the box `over`.
  Tensors reduce(ArrayRef<Tensor> inits, ArrayRef<Index> over,
                 function_ref<Point(At at, At inner, At running)> update);
  Tensor sum(const Tensor &init, ArrayRef<Index> over,
             function_ref<Scalar(At at, At inner)> term);
  /// The values that `start` takes as it is updated along `axis` of `shape`:
  /// those after each update, or if `isExclusive` those before it.
  Tensor scan(ArrayRef<Index> shape, int64_t axis, Scalar start,
              bool isExclusive,
              function_ref<Scalar(At at, Scalar running)> update);

  // Control. What is carried keeps its type and rank, but may change extents.

  using Carried = ArrayRef<Tensor>;
  Tensors repeat(const Index &trips, Carried initial,
                 function_ref<Tensors(Scalar trip, Carried)> step);
  Tensors repeatWhile(Carried initial, function_ref<Scalar(Carried)> goesOn,
                      function_ref<Tensors(Carried)> step);
  Tensors branch(Scalar condition, function_ref<Tensors()> yes,
                 function_ref<Tensors()> no);
  /// Counts the symbols so far, for `isOlder`.
  int now() const { return symbols.size(); }
  static bool isOlder(const Index &index, int moment);
  /// Builds and discards a region, to find out what it makes.
  void rehearse(function_ref<void()> build);

  // The IR itself.

  /// Appends to the innermost region that is not a structured op's body.
  OpBuilder host();
  Value valueOf(const Index &index);
  Value valueOf(Scalar scalar);
  Value valueOf(const Tensor &tensor);
  SmallVector<OpFoldResult> foldedValues(ArrayRef<Index> indices);
  RankedTensorType typeOf(Type element, ArrayRef<Index> shape) const;
  Value castTo(Type type, Value tensor);
  Value uninitialised(Type element, ArrayRef<Index> shape);
  Scalar wrap(Type type, Value value);
  Tensor wrap(Type element, ArrayRef<Index> shape, Value value);
  /// An op without effects. It is folded, or shared with an equal one.
  Value emit(StringRef name, ArrayRef<Value> operands, Type result,
             StringRef attributeName = {}, Attribute attribute = {});

private:
  struct Scope {
    Block *block;
    std::map<std::vector<const void *>, Value> shared;
    std::map<const void *, int> symbols;
  };
  /// The structured op whose body is being built.
  struct Body {
    Scope scope;
    int firstLoop;
    Shape extents;
    SmallVector<Value> inputs;
    SmallVector<AffineMap> maps;
  };
  /// Thrown where evaluating a small tensor meets an element that is not known.
  struct NotKnown {};
  class Nested;

  Scope &scope() { return body ? body->scope : scopes.back(); }
  Value constantValue(TypedAttr attribute);
  Index newSymbol(Value value, Bounds bounds);
  Index symbolFor(Value position, Bounds bounds);
  Index shortened(const Index &index);
  bool usesLoops(const Index &index) const;
  bool isAffineInBody(const Index &index) const;
  AffineExpr affineForm(const Index &index, SmallVectorImpl<Value> &operands);
  Value valueOfAtom(const Atom &atom);
  Value positionOf(Scalar coordinate);
  Scalar readKnown(const Tensor &tensor, int64_t position);
  std::optional<AffineMap> accessOf(const Tensor &tensor, At at);
  bool evaluate(function_ref<void()> attempt);
  Point enterBody(Body &entered, ArrayRef<Index> loops);
  ValueRange finishBody(Body &finished, ArrayRef<Value> inits);

  Block &entry;
  std::deque<Scope> scopes;
  Body *body = nullptr;
  bool isEvaluating = false;
  DenseMap<Attribute, Value> constants;
  std::vector<Value> symbols;
  std::deque<Index> keptIndices;
  std::deque<Shape> keptShapes;
  std::deque<std::vector<Scalar>> keptElements;
};

/// The coordinates of the element numbered `flat`, and the reverse.
Point delinearize(Scalar flat, ArrayRef<Index> shape);
Scalar linearize(Builder &b, At at, ArrayRef<Index> shape);

/// `items` with the one at `position` replaced, removed or added.
template <typename Range, typename T>
auto replaced(const Range &items, int64_t position, const T &item) {
  std::vector copy(items.begin(), items.end());
  copy[position] = item;
  return copy;
}
template <typename Range> auto without(const Range &items, int64_t position) {
  std::vector copy(items.begin(), items.end());
  copy.erase(copy.begin() + position);
  return copy;
}
template <typename Range, typename T>
auto inserted(const Range &items, int64_t position, const T &item) {
  std::vector copy(items.begin(), items.end());
  copy.insert(copy.begin() + position, item);
  return copy;
}
Shape joined(ArrayRef<Index> first, ArrayRef<Index> second);
Point joined(At first, At second);
Tensors joined(ArrayRef<Tensor> first, ArrayRef<Tensor> second);

} // namespace tw::ops
