/// Runs blocks, holds the values of SSA values, and hands each op to its
/// handler.
#pragma once

#include "interpreter/Arithmetic.h"
#include "interpreter/Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/SmallBitVector.h"
#include <unordered_map>

namespace tw::interpreter {

class Machine;

/// What each kind of op does.
class Handlers {
public:
  Handlers();

  using Handler = void (*)(Machine &, Operation *);

  /// The function takes the machine and the op. It returns the op's one result,
  /// all of its results as `Data`, or nothing.
  template <typename... Kinds, typename Function> void add(Function);
  template <typename Kind, auto Function> void add() {
    add<Kind>([](Machine &machine, Kind op) { return Function(machine, op); });
  }
  Handler find(OperationName name) const;

private:
  DenseMap<TypeID, Handler> table;
};

void addControlOps(Handlers &);
void addTensorOps(Handlers &);
void addBufferOps(Handlers &);
void addVectorOps(Handlers &);
void addVectorAccesses(Handlers &);
void addLinalgOps(Handlers &);
void runStructured(Machine &, Operation *);

/// Why a scalar has no value.
struct Origin {
  /// An allocation, or an op whose result was undefined.
  Operation *source;
  /// The first op that read it from an allocation, if any has.
  Operation *reader;
};

class Machine {
public:
  explicit Machine(const InterpretOptions &options);

  const Datum &get(Value value) const { return frame.find(value)->second; }
  Data get(ValueRange values) const;
  /// As `get`, but forgets the value if the running op is its last use.
  Datum take(Value value);
  Data take(ValueRange values);
  /// The elements of a tensor or vector, which the caller may overwrite.
  View takeForWriting(Value value);
  View view(Value value) const { return get(value).view; }
  int64_t integer(Value value) const { return get(value).scalar.known(); }
  Indices integers(ValueRange values) const;
  Indices integers(ArrayRef<OpFoldResult> values) const;
  /// The extents of `type`, with `dynamic` in place of each `?`.
  Indices extents(Type type, ValueRange dynamic) const;
  /// An element that is a vector or a memref is unboxed. Faults where a
  /// result's extents contradict its type.
  void set(Value value, Datum datum);

  /// Runs `region` and gives the operands of the terminator that leaves it.
  Data run(Region &region, Data arguments);
  Data call(func::FuncOp function, Data arguments);

  uint32_t originOf(Operation *source, Operation *reader = nullptr);
  Origin origin(uint32_t id) const { return origins[id]; }
  /// A scalar that has no value because of `op`.
  Scalar undefined(Operation *op) { return {0, originOf(op)}; }
  /// Notes `reader` as the first to read an element that was never written.
  Scalar read(const Scalar &element, Operation *reader) {
    if (element.origin && !origins[element.origin].reader) [[unlikely]]
      return {0, originOf(origins[element.origin].source, reader)};
    return element;
  }

  ScalarOp binary(StringRef name, Type type) const {
    return binaryOp(name, type, options.precision);
  }
  void countIterations(size_t count);
  void print(Value value);

  const InterpretOptions &options;
  size_t expectedIterations = 0;
  SymbolTableCollection symbols;
  DenseMap<Operation *, View> globals;
  /// The allocations whose addresses the program has asked for, in order.
  std::vector<std::shared_ptr<Storage>> addressed;
  /// For each output of the running `scf.forall`s, where its slices go.
  DenseMap<Value, std::vector<View>> sharedOutputs;
  /// What each printing op has printed, and of which type.
  std::vector<std::pair<Datum, Type>> printed;
  bool hasReadClock = false;
  /// The iteration of the structured op whose body is running.
  ArrayRef<int64_t> iteration;

private:
  /// What is worked out once per op.
  struct Step {
    Operation *op;
    Handlers::Handler handler = nullptr;
    /// For an elementwise op, one per result.
    std::vector<ScalarOp> arithmetic;
    /// The values that nothing needs afterwards.
    SmallVector<Value, 2> dying;
  };
  const std::vector<Step> &stepsOf(Block &block);
  void execute(const Step &step);
  void runElementwise(const Step &step);
  /// The successor that a branch takes.
  unsigned follow(Operation *branch) const;

  Handlers handlers;
  DenseMap<Value, Datum> frame;
  std::unordered_map<Block *, std::vector<Step>> steps;
  const Step *running = nullptr;
  std::vector<Origin> origins = {{}};
  DenseMap<std::pair<Operation *, Operation *>, uint32_t> originIds;
  size_t iterations = 0;
  int callDepth = 0;
};

/// `values` are the dimensions, then the symbols.
int64_t evaluate(AffineExpr expr, ArrayRef<int64_t> values,
                 unsigned dimensions);
Indices evaluate(AffineMap map, ArrayRef<int64_t> values);

/// The value of a constant or a `memref.global`.
Datum constantValue(Attribute attribute);

/// A buffer with the layout that `type` asks for.
View allocate(MemRefType type, ArrayRef<int64_t> sizes,
              const Scalar &unwritten);

Scalar combine(Machine &machine, arith::AtomicRMWKind kind, Type type,
               const Scalar &a, const Scalar &b);

/// False where a `vector.mask` around `op` turns `lane` off.
bool isActive(const Machine &machine, Operation *op, ArrayRef<int64_t> lane);

/// The elements that an op with offsets, sizes and strides selects in `whole`,
/// without the unit dimensions that it drops.
template <typename SliceOp>
View sliceOf(const Machine &machine, SliceOp op, const View &whole) {
  View part = whole.slice(machine.integers(op.getMixedOffsets()),
                          machine.integers(op.getMixedSizes()),
                          machine.integers(op.getMixedStrides()));
  if (llvm::SmallBitVector dropped = op.getDroppedDims(); dropped.any()) {
    Indices kept;
    for (unsigned d = 0; d < dropped.size(); ++d)
      if (!dropped[d])
        kept.push_back(d);
    return part.permuted(kept);
  }
  return part;
}

template <typename... Kinds, typename Function> void Handlers::add(Function) {
  auto handlerOf = []<typename Kind>() -> Handler {
    return [](Machine &machine, Operation *op) {
      using Result = std::invoke_result_t<Function, Machine &, Kind>;
      if constexpr (std::is_void_v<Result>) {
        Function()(machine, cast<Kind>(op));
      } else if constexpr (std::is_same_v<Result, Data>) {
        Data results = Function()(machine, cast<Kind>(op));
        for (auto [value, datum] : llvm::zip(op->getResults(), results))
          machine.set(value, std::move(datum));
      } else {
        machine.set(op->getResult(0), Function()(machine, cast<Kind>(op)));
      }
    };
  };
  ((table[TypeID::get<Kinds>()] = handlerOf.template operator()<Kinds>()), ...);
}

} // namespace tw::interpreter
