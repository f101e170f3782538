/// Builds loops and index arithmetic, each value at the outermost level where
/// it is defined.
#pragma once

#include "graph/Expr.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include <map>

namespace tw {

using Values = SmallVector<Value, 4>;

class Emitter {
public:
  /// Appends to `entry`. `unknown` is asked once, at the outermost level, for
  /// each variable that was not bound here.
  Emitter(Block &entry, Location loc, std::function<Value(int)> unknown);

  template <typename Op, typename... Arguments>
  Op create(Arguments &&...arguments) {
    return Op::create(builder, builder.getLoc(),
                      std::forward<Arguments>(arguments)...);
  }

  Value constant(TypedAttr value);
  Value integer(int64_t value) {
    return constant(builder.getI64IntegerAttr(value));
  }
  /// As an `i64`.
  Value index(const Index &index);
  Value isLess(const Index &a, const Index &b);
  Value isEqual(const Index &a, const Index &b);
  /// `base` plus `offset` elements of `elementBytes` each.
  Value pointer(Value base, const Index &offset, int64_t elementBytes);
  /// Slot `number` of an array of 64-bit slots.
  Value loadSlot(Value slots, int64_t number, Type type);
  Type pointerType();
  /// Eight readable bytes: the first slot of a kernel's arguments.
  Value anyValidPointer() { return entry.getArgument(0); }

  /// Makes an `i64` usable in indices, as a new variable or as `id`.
  Index bind(Value value, Bounds bounds = {});
  void define(int id, const Index &value);
  Index newVariable(Bounds bounds);

  /// Runs `body` for 0 to below `count`, threading `carried` through it.
  Values loop(const Index &count, Values carried,
              function_ref<Values(const Index &, Values)> body);
  void loop(const Index &count, function_ref<void(const Index &)> body);
  /// A null `condition` is true.
  Values branch(Value condition, function_ref<Values()> then,
                function_ref<Values()> otherwise);
  void when(Value condition, function_ref<void()> body);

  /// Levels count the loops and branches around the insertion point.
  unsigned level() const { return scopes.size() - 1; }
  unsigned levelOf(const Index &index) const;
  /// Runs `build` with the insertion point at an outer `level`.
  Value at(unsigned level, function_ref<Value()> build);

  /// The values of expressions, remembered for as long as their level lasts.
  struct Known {
    Value value;
    unsigned level;
  };
  std::optional<Known> lookup(Expr expr) const;
  void remember(Expr expr, Known known);
  /// Memory changes here: nothing read so far stays valid, and no later read
  /// moves above this level.
  void fence();
  /// Makes later reads, ours and LLVM's, load again what is already known.
  void forgetLoads() { pinRegisters({}, 0); }
  /// Also has `vectors` ready here in AVX's first registers, and the next few
  /// `empty`.
  void pinRegisters(ValueRange vectors, size_t empty);
  /// The outermost level to which a read may move.
  unsigned outermostReadLevel() const { return scopes.back().readFloor; }

  ImplicitLocOpBuilder builder;

private:
  struct Scope {
    /// The loop or branch that is being filled, if this is not the last scope.
    Operation *open = nullptr;
    unsigned readFloor = 0;
    std::map<Index, Value> indices;
    std::map<std::pair<void *, Index>, Value> pointers;
    DenseMap<Expr, Value> values;
  };

  Values fill(Operation *op, Block &block, bool isBranch,
              function_ref<Values()> body);
  /// Splits off the terms that belong to the index's own level.
  std::pair<Index, Index> splitInnermost(const Index &index) const;
  Value variable(int id);

  Block &entry;
  std::function<Value(int)> unknown;
  std::deque<Scope> scopes;
  DenseMap<int, Known> variables;
  DenseMap<Attribute, Value> constants;
  int nextVariable = 1 << 10;
};

} // namespace tw
