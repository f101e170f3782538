#include "interpreter/Interpreter.h"
#include "interpreter/Machine.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "reader/Entry.h"
#include "support/Limits.h"

namespace tw {
namespace {

using namespace interpreter;

Datum fromArray(const Array &array, Type type, const Scalar &unwritten) {
  Format format = Format::of(type);
  auto element = [&](int64_t index) {
    return format.semantics
               ? Scalar::ofReal(array.real(index))
               : Scalar(llvm::SignExtend64(array.integer(index), format.width));
  };
  if (!isa<ShapedType>(type))
    return element(0);
  auto buffer = dyn_cast<MemRefType>(type);
  View view = buffer ? allocate(buffer, array.shape(), unwritten)
                     : View::filled(array.shape());
  int64_t next = 0;
  forEachPosition(view.sizes,
                  [&](ArrayRef<int64_t> at) { view.put(at, element(next++)); });
  return view;
}

Reference toReference(const Datum &datum, Type type, const Twine &name,
                      const InterpretOptions &options) {
  std::string spelling;
  llvm::raw_string_ostream(spelling) << getElementTypeOrSelf(type);
  Element element = Element::named(spelling);
  if (element.isFloat() && options.precision == Precision::Wide)
    element = Element::named("f64");
  llvm::Expected<Array> array = Array::allocate(element, datum.view.sizes);
  if (!array)
    fault("cannot return " + name + ": " + toString(array.takeError()));

  Reference reference{*array};
  int64_t index = 0;
  forEachPosition(datum.view.sizes, [&](ArrayRef<int64_t> at) {
    Scalar value = datum.at(at);
    if (value.origin && !options.allowUndefined)
      throw Fault{
          ("reaches " + name + (at.empty() ? "" : " at " + spell(at))).str(),
          nullptr, value.origin};
    if (value.origin)
      reference.undefined.push_back(index);
    if (element.isFloat())
      array->setReal(index++, value.real());
    else
      array->setInteger(index++, value.bits);
  });
  return reference;
}

Reference toPrintedRow(const Datum &datum, Type type,
                       const InterpretOptions &options) {
  Type element = getElementTypeOrSelf(type);
  Format format = Format::of(element);
  bool isUnsigned = element.isUnsignedInteger() || format.width == 1;
  View row = View::filled(countOf(datum.view.sizes));
  int64_t next = 0;
  forEachPosition(datum.view.sizes, [&](ArrayRef<int64_t> at) {
    Scalar value = datum.at(at);
    if (!format.semantics && !value.origin)
      value = Scalar::ofReal(
          isUnsigned
              ? double(int64_t(format.toInteger(value).getLimitedValue()))
              : Format::toReal(value));
    row.put(next++, value);
  });
  return toReference(row, Float64Type::get(type.getContext()),
                     "what is printed", options);
}

size_t expectedIterations(func::FuncOp function) {
  size_t total = 0;
  function.walk([&](linalg::LinalgOp op) {
    if (!op.hasDynamicShape())
      total += checkedProduct(op.getStaticLoopRanges()).value_or(0);
  });
  return total;
}

void report(const Fault &fault, const Machine &machine, func::FuncOp function) {
  if (!fault.origin) {
    Operation *op = fault.op ? fault.op : function;
    emitError(op->getLoc()) << "'" << op->getName() << "' " << fault.message;
    return;
  }
  auto [source, reader] = machine.origin(fault.origin);
  bool allocated = source == function || isa<TensorType, BaseMemRefType>(
                                             source->getResult(0).getType());
  allocated &= !source->hasTrait<OpTrait::Elementwise>();
  Operation *blamed = allocated && reader ? reader : source;
  InFlightDiagnostic error = emitError(blamed->getLoc());
  error << "'" << blamed->getName() << "' "
        << (!allocated ? "gives an undefined (poison) value"
            : reader   ? "reads an uninitialised value"
                       : "leaves an uninitialised value")
        << " that " << fault.message;
  if (allocated)
    error.attachNote(source->getLoc())
        << "this '" << source->getName()
        << "' has no contents; give it some with linalg.fill";
  if (fault.op)
    error.attachNote(fault.op->getLoc())
        << "'" << fault.op->getName() << "' needs the value here";
}

} // namespace

bool isInterpreted(OperationName name) {
  // Terminators and definitions get their meaning from other ops.
  return Handlers().find(name) || isElementwise(name.getStringRef()) ||
         name.hasTrait<OpTrait::IsTerminator>() ||
         name.hasInterface<SymbolOpInterface>();
}

bool makesCloseCalls(func::FuncOp function) {
  auto visit = [](Operation *op) {
    return isa<arith::CmpFOp, arith::FPToSIOp, arith::FPToUIOp, math::CeilOp,
               math::FloorOp, math::RoundOp, math::RoundEvenOp, math::TruncOp>(
               op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return llvm::any_of(reachableFunctions(function), [&](func::FuncOp reached) {
    return reached.walk(visit).wasInterrupted();
  });
}

FailureOr<Interpretation> interpret(func::FuncOp function,
                                    ArrayRef<Array> arguments,
                                    const InterpretOptions &options) {
  Machine machine(options);
  machine.expectedIterations = expectedIterations(function);
  try {
    Data inputs;
    std::vector<std::pair<size_t, Datum>> buffers;
    for (auto [index, array, type] :
         llvm::enumerate(arguments, function.getArgumentTypes())) {
      inputs.push_back(fromArray(array, type, machine.undefined(function)));
      if (isa<MemRefType>(type))
        buffers.emplace_back(index, inputs.back());
    }
    Data results = machine.call(function, std::move(inputs));

    std::vector<Reference> outputs;
    for (auto [index, result] : llvm::enumerate(results))
      outputs.push_back(toReference(result, resultElement(function, index),
                                    "result " + Twine(index), options));
    for (const auto &[index, buffer] : buffers)
      outputs.push_back(toReference(buffer, function.getArgumentTypes()[index],
                                    "argument " + Twine(index), options));
    if (machine.hasReadClock)
      return Interpretation{outputs};
    std::vector<Reference> printed;
    for (const auto &[datum, type] : machine.printed)
      printed.push_back(toPrintedRow(datum, type, options));
    return Interpretation{outputs, printed};
  } catch (const Fault &fault) {
    report(fault, machine, function);
    return failure();
  }
}

} // namespace tw
