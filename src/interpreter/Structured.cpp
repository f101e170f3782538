// Every structured op is a loop nest around its body, whatever its name.
#include "interpreter/Machine.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::interpreter {
namespace {

/// A body of nothing but scalar arithmetic, as steps over numbered registers.
/// Most of a check's time is spent in these.
class ScalarBody {
public:
  /// The block's arguments get the first registers.
  static std::optional<ScalarBody> of(Machine &machine, Block &block) {
    ScalarBody body;
    DenseMap<Value, unsigned> numbers;
    auto fresh = [&](const Scalar &value = {}) {
      body.registers.push_back(value);
      return unsigned(body.registers.size() - 1);
    };
    for (Value argument : block.getArguments())
      numbers[argument] = fresh();
    unsigned unused = fresh();
    auto numberOf = [&](Value value) {
      auto found = numbers.find(value);
      return found != numbers.end() ? found->second
                                    : fresh(machine.get(value).element());
    };

    for (Operation &op : block.without_terminator()) {
      if (op.getNumResults() != 1 || isa<ShapedType>(op.getResultTypes()[0]))
        return std::nullopt;
      OpResult result = op.getResult(0);
      unsigned target = fresh();
      if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
        Format::of(result.getType());
        body.registers[target] = constantValue(constant.getValue()).scalar;
      } else if (auto index = dyn_cast<linalg::IndexOp>(op)) {
        body.indices.emplace_back(target, index.getDim());
      } else if (auto arithmetic = ScalarOp::of(result, machine.options,
                                                machine.originOf(&op))) {
        Step step{*arithmetic, target, {unused, unused, unused}};
        llvm::transform(op.getOperands(), step.operands, numberOf);
        body.steps.push_back(step);
      } else {
        return std::nullopt;
      }
      numbers[result] = target;
    }
    for (Value value : block.getTerminator()->getOperands())
      body.yielded.push_back(numberOf(value));
    return body;
  }

  void run(const int64_t *iteration) {
    Scalar *values = registers.data();
    for (auto [target, loop] : indices)
      values[target] = {iteration[loop]};
    for (const Step &step : steps)
      values[step.result] =
          step.op(values[step.operands[0]], values[step.operands[1]],
                  values[step.operands[2]]);
  }

  std::vector<Scalar> registers;
  std::vector<unsigned> yielded;

private:
  struct Step {
    ScalarOp op;
    unsigned result, operands[3];
  };
  std::vector<Step> steps;
  /// The register and the loop of each `linalg.index`.
  std::vector<std::pair<unsigned, unsigned>> indices;
};

bool isLinear(AffineExpr expr) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return true;
  bool scaled = expr.getKind() == AffineExprKind::Mul &&
                isa<AffineConstantExpr>(binary.getRHS());
  return (scaled || expr.getKind() == AffineExprKind::Add) &&
         isLinear(binary.getLHS()) && isLinear(binary.getRHS());
}

/// Follows one operand's element through the iterations.
struct Cursor {
  /// A linear map's bounds are checked here, at its extremes. Any other map,
  /// and a window's, is evaluated and checked in each iteration.
  Cursor(View operand, AffineMap indexing, ArrayRef<int64_t> extents)
      : view(std::move(operand)), map(indexing),
        linear(!view.storage->window &&
               llvm::all_of(map.getResults(), isLinear)),
        jumps(extents.size(), 0) {
    if (!linear)
      return;
    Indices iteration(extents.size(), 0);
    Indices first = evaluate(map, iteration), low = first, high = first;
    int64_t rewind = 0;
    for (size_t loop = extents.size(); loop-- > 0;) {
      iteration[loop] = extents[loop] > 1;
      Indices next = evaluate(map, iteration);
      iteration[loop] = 0;
      int64_t stride = 0;
      for (size_t d = 0; d < view.rank(); ++d) {
        int64_t step = next[d] - first[d];
        (step < 0 ? low : high)[d] += step * (extents[loop] - 1);
        stride += step * view.strides[d];
      }
      jumps[loop] = stride - rewind;
      rewind += stride * (extents[loop] - 1);
    }
    view.at(low);
    view.at(high);
    element = &view.cell(first);
  }

  void write(ArrayRef<int64_t> iteration, const Scalar &value) const {
    if (linear)
      *element = value;
    else
      view.put(evaluate(map, iteration), value);
  }

  View view;
  AffineMap map;
  bool linear;
  /// How far the element moves when a loop steps and those inside it restart.
  Indices jumps;
  Scalar *element = nullptr;
  /// What `element` points to unless `linear`.
  Scalar held;
  /// The body's argument for it, or -1 where the body does not look at it.
  int argument = -1;
};

/// Each loop runs over an operand's dimension that it alone indexes.
Indices loopExtents(linalg::LinalgOp op, ArrayRef<AffineMap> maps,
                    ArrayRef<View> operands) {
  Indices extents(op.getNumLoops(), -1);
  for (auto [map, operand] : llvm::zip_equal(maps, operands))
    for (auto [expr, size] : llvm::zip_equal(map.getResults(), operand.sizes)) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (!loop)
        continue;
      int64_t &extent = extents[loop.getPosition()];
      if (extent >= 0 && extent != size)
        fault("has extents that disagree: loop " + Twine(loop.getPosition()) +
              " runs over both " + Twine(extent) + " and " + Twine(size));
      extent = size;
    }
  return extents;
}

class LoopNest {
public:
  LoopNest(Machine &machine, linalg::LinalgOp op, ArrayRef<AffineMap> maps,
           ArrayRef<View> operands, ArrayRef<int64_t> extents)
      : machine(machine), op(op), block(*op.getBlock()), extents(extents),
        iteration(extents.size(), 0), scalars(ScalarBody::of(machine, block)),
        firstOutput(op.getNumDpsInputs()) {
    for (auto [map, operand] : llvm::zip_equal(maps, operands))
      cursors.emplace_back(operand, map, extents);
    for (auto [operand, argument] :
         llvm::zip(op.getOpOperandsMatchingBBargs(), block.getArguments()))
      if (!argument.use_empty())
        cursors[operand->getOperandNumber()].argument = argument.getArgNumber();
  }

  void run() {
    constexpr int64_t batch = 1 << 22;
    for (int64_t left = countOf(extents); left > 0; left -= batch) {
      for (int64_t count = std::min(left, batch); count > 0; --count) {
        if (scalars)
          runScalars();
        else
          runBlock();
        advance();
      }
      machine.countIterations(std::min(left, batch));
    }
  }

private:
  /// Finds each operand's element, and gives the body those that it uses.
  template <typename Argument> void load(Argument *arguments) {
    for (Cursor &cursor : cursors) {
      if (!cursor.linear) {
        cursor.held = cursor.view.at(evaluate(cursor.map, iteration));
        cursor.element = &cursor.held;
      }
      if (cursor.argument >= 0)
        arguments[cursor.argument] = machine.read(*cursor.element, op);
    }
  }

  void runScalars() {
    load(scalars->registers.data());
    scalars->run(iteration.data());
    Cursor *output = cursors.data() + firstOutput;
    for (unsigned value : scalars->yielded)
      (output++)->write(iteration, scalars->registers[value]);
  }

  void runBlock() {
    Data arguments(block.getNumArguments());
    load(arguments.data());
    llvm::SaveAndRestore outer(machine.iteration, ArrayRef<int64_t>(iteration));
    Cursor *output = cursors.data() + firstOutput;
    for (Datum &value : machine.run(*block.getParent(), std::move(arguments)))
      (output++)->write(iteration, value.element());
  }

  void advance() {
    for (size_t loop = extents.size(); loop-- > 0; iteration[loop] = 0)
      if (++iteration[loop] < extents[loop]) {
        for (Cursor &cursor : cursors)
          cursor.element += cursor.jumps[loop];
        return;
      }
  }

  Machine &machine;
  Operation *op;
  Block &block;
  ArrayRef<int64_t> extents;
  Indices iteration;
  std::optional<ScalarBody> scalars;
  std::vector<Cursor> cursors;
  size_t firstOutput;
};

} // namespace

void runStructured(Machine &machine, Operation *operation) {
  auto op = cast<linalg::LinalgOp>(operation);
  SmallVector<View> operands;
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    bool written = op.isDpsInit(&operand);
    if (!isa<TensorType, BaseMemRefType>(value.getType()))
      operands.push_back(View::filled({}, machine.get(value).element()));
    else if (written && isa<TensorType>(value.getType()))
      operands.push_back(machine.takeForWriting(value));
    else
      operands.push_back(machine.view(value));
    operands.back().checkAccess(written);
  }

  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  Indices extents = loopExtents(op, maps, operands);
  if (countOf(extents) > 0)
    LoopNest(machine, op, maps, operands, extents).run();
  for (OpResult result : op->getResults())
    machine.set(result,
                operands[op.getTiedOpOperand(result)->getOperandNumber()]);
}

} // namespace tw::interpreter
