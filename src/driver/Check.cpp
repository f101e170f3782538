#include "driver/Check.h"
#include "driver/Executable.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "reader/Entry.h"
#include "support/Diagnostics.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

using Verdict = CheckResult::Verdict;

/// Decides whether outputs agree with a function's, interpreted in f64.
class Judge {
public:
  Judge(func::FuncOp function, ArrayRef<Array> arguments,
        const CheckOptions &options, double tolerance,
        bool allowUndefined = false)
      : function(function), arguments(arguments), options(options),
        tolerance(tolerance), allowUndefined(allowUndefined),
        wide(interpretIn(Precision::Wide)) {}

  /// False where the function has no defined answer, which has been reported.
  bool ready() const { return succeeded(wide); }
  const Reference &reference(size_t output) const { return (*wide)[output]; }

  /// Nothing where `found` differs.
  std::optional<Agreement> judge(size_t output, const Array &found) {
    double error = compare(found, reference(output), tolerance).error;
    if (error <= tolerance)
      return Agreement{error};
    // Overflow, cancellation or a comparison can part the program's own types
    // from f64, and then they show what to expect.
    if (!asWritten) {
      ScopedDiagnosticHandler silence(function.getContext(),
                                      [](Diagnostic &) {});
      asWritten = interpretIn(Precision::AsWritten);
    }
    if (failed(*asWritten))
      return std::nullopt;
    const Reference &own = (**asWritten)[output];
    double ownError = compare(own.values, reference(output), tolerance).error;
    constexpr double leeway = 4, meaningless = 0.1;
    if (compare(found, own, tolerance).error <= tolerance ||
        (!options.tolerance && ownError < meaningless &&
         error <= leeway * ownError))
      return Agreement{error, /*illConditioned=*/true};
    return std::nullopt;
  }

  /// Says how `found` differs.
  std::string describe(size_t output, const Array &found) const {
    const Array &wanted = reference(output).values;
    if (found.shape() != wanted.shape())
      return "its shape is " + formatShape(found.shape()) + " instead of " +
             formatShape(wanted.shape());
    Difference difference = compare(found, reference(output), tolerance);
    std::string text = llvm::formatv(
        "element {0} is {1} instead of {2}; {3} of {4} elements are off",
        found.formatPosition(difference.worst),
        found.formatElement(difference.worst),
        wanted.formatElement(difference.worst), difference.beyond,
        found.size());
    if (std::isfinite(difference.error))
      text += llvm::formatv(" (error {0:e1}, tolerance {1:e1})",
                            difference.error, tolerance);
    return text;
  }

  FailureOr<std::vector<Reference>> interpretIn(Precision precision) const {
    InterpretOptions how{precision, allowUndefined};
    if (options.compile.progress)
      how.progress = [&](size_t done, size_t total) {
        options.compile.progress("interpreting", done, total);
      };
    return interpret(function, arguments, how);
  }

private:
  func::FuncOp function;
  ArrayRef<Array> arguments;
  const CheckOptions &options;
  double tolerance;
  bool allowUndefined;
  FailureOr<std::vector<Reference>> wide;
  std::optional<FailureOr<std::vector<Reference>>> asWritten;
};

FailureOr<Compiled> compileCopy(ModuleOp module, const CheckOptions &options) {
  OwningOpRef<ModuleOp> copy = module.clone(), schedule;
  if (ModuleOp given = options.schedule)
    schedule = given.clone();
  return compile(*copy, options.compile, schedule.get());
}

llvm::Expected<std::vector<Array>> run(const Compiled &compiled,
                                       ArrayRef<Array> arguments) {
  auto executable = Executable::load(compiled.image, compiled.signature);
  if (!executable)
    return executable.takeError();
  std::vector<Array> copies;
  for (const Array &argument : arguments) {
    llvm::Expected<Array> copy =
        Array::allocateGuarded(argument.element(), argument.shape());
    if (!copy)
      return copy.takeError();
    llvm::copy(argument.bytes(), copy->data());
    copies.push_back(*copy);
  }

  llvm::Expected<Call> call = executable->bind(copies, Array::allocateGuarded);
  if (!call)
    return call.takeError();
  // An element that the program fails to write must not be right by chance.
  for (const Array &result : call->results())
    std::fill_n(result.data(), result.bytes().size(), char(0xfd));
  if (llvm::Error error = call->run())
    return error;
  for (auto [index, type] : llvm::enumerate(compiled.signature.arguments))
    if (type.kind != ValueType::Kind::Buffer &&
        copies[index].bytes() != arguments[index].bytes())
      return makeError("it wrote to the tensor argument " + Twine(index));
  return call->outputs();
}

/// A kernel's last op, whose value is returned as an extra result.
struct Probe {
  size_t kernel;
  Operation *op;
};

/// What `op` computed, as a value that later ops cannot overwrite.
SmallVector<Value> snapshot(Operation *op) {
  SmallVector<Value> values =
      llvm::filter_to_vector(ValueRange(op->getResults()), [](Value result) {
        return isa<RankedTensorType>(result.getType()) && !result.use_empty();
      });
  auto writer = dyn_cast<DestinationStyleOpInterface>(op);
  if (!writer || !writer.hasPureBufferSemantics())
    return values;
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  for (Value buffer : writer.getDpsInits()) {
    values.push_back(memref::AllocOp::create(
        builder, op->getLoc(),
        memref::getMixedSizes(builder, op->getLoc(), buffer),
        getElementTypeOrSelf(buffer)));
    memref::CopyOp::create(builder, op->getLoc(), buffer, values.back());
  }
  return values;
}

/// Makes `function` return, before its own results, each kernel's result.
std::vector<Probe> addProbes(func::FuncOp function, const Report &report) {
  std::vector<Probe> probes;
  if (!function.getBody().hasOneBlock())
    return probes;
  llvm::StringMap<size_t> kernelEndingAt;
  for (auto [index, kernel] : llvm::enumerate(report.kernels))
    if (!kernel.ops.empty())
      kernelEndingAt.try_emplace(kernel.ops.back().location, index);

  SmallVector<Value> returned;
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    auto found = kernelEndingAt.find(formatLocation(op.getLoc()));
    if (found == kernelEndingAt.end())
      continue;
    for (Value value : snapshot(&op)) {
      returned.push_back(value);
      probes.push_back({found->second, &op});
    }
  }
  Operation *exit = function.front().getTerminator();
  exit->insertOperands(0, returned);
  function.removeResAttrsAttr();
  function.setType(FunctionType::get(function.getContext(),
                                     function.getArgumentTypes(),
                                     exit->getOperandTypes()));
  return probes;
}

struct Culprit {
  Location place;
  std::string kernel, difference;
};

/// The first kernel whose result differs when every kernel's is returned.
std::optional<Culprit> findCulprit(ModuleOp module, const Report &report,
                                   ArrayRef<Array> arguments,
                                   const CheckOptions &options,
                                   double tolerance) {
  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
  OwningOpRef<ModuleOp> probed = module.clone();
  func::FuncOp function = *findEntry(*probed, options.compile.entry);
  std::vector<Probe> probes = addProbes(function, report);
  if (probes.empty())
    return std::nullopt;
  FailureOr<Compiled> compiled = compileCopy(*probed, options);
  if (failed(compiled))
    return std::nullopt;
  auto found = llvm::expectedToOptional(run(*compiled, arguments));
  Judge judge(function, arguments, options, tolerance, /*allowUndefined=*/true);
  if (!found || !judge.ready())
    return std::nullopt;
  for (auto [output, probe] : llvm::enumerate(probes))
    if (!judge.judge(output, (*found)[output]))
      return Culprit{probe.op->getLoc(),
                     llvm::formatv("kernel {0} ({1}, ending in '{2}')",
                                   probe.kernel,
                                   report.kernels[probe.kernel].algorithm,
                                   probe.op->getName().getStringRef()),
                     judge.describe(output, (*found)[output])};
  return std::nullopt;
}

/// The op that computes a result, or else the function.
Location placeOf(func::FuncOp function, size_t output) {
  if (output < function.getNumResults() && function.getBody().hasOneBlock())
    return function.front().getTerminator()->getOperand(output).getLoc();
  return function.getLoc();
}

/// Fills in `result`, and gives the first output that differs.
std::optional<size_t> judgeAll(Judge &judge, ArrayRef<Array> found,
                               CheckResult &result) {
  for (auto [output, array] : llvm::enumerate(found)) {
    std::optional<Agreement> agreement = judge.judge(output, array);
    if (!agreement) {
      result.verdict = Verdict::Differs;
      return output;
    }
    result.outputs.push_back(*agreement);
  }
  return std::nullopt;
}

} // namespace

CheckResult checkCompiled(ModuleOp module, ArrayRef<Array> arguments,
                          const CheckOptions &options) {
  FailureOr<Compiled> compiled = compileCopy(module, options);
  if (failed(compiled))
    return {Verdict::Refused};
  func::FuncOp function = *findEntry(module, options.compile.entry);
  CheckResult result{Verdict::Agrees, options.tolerance
                                          ? options.tolerance
                                          : defaultTolerance(function)};
  // The interpreter goes first: it stops safely where the program is undefined.
  Judge judge(function, arguments, options, result.tolerance);
  if (!judge.ready())
    return {Verdict::Undefined};
  llvm::Expected<std::vector<Array>> found = run(*compiled, arguments);
  if (!found) {
    emitError(function.getLoc())
        << "the compiled program failed where the interpreter did not: "
        << toString(found.takeError());
    return {Verdict::Differs};
  }
  std::optional<size_t> output = judgeAll(judge, *found, result);
  if (!output)
    return result;

  std::string summary = outputName(compiled->signature, *output) +
                        " differs from the interpreter's: " +
                        judge.describe(*output, (*found)[*output]);
  std::optional<Culprit> culprit;
  if (options.findKernel)
    culprit = findCulprit(module, compiled->report, arguments, options,
                          result.tolerance);
  if (!culprit) {
    emitError(placeOf(function, *output), summary);
    return result;
  }
  InFlightDiagnostic error = emitError(culprit->place);
  error << culprit->kernel
        << " is the first that differs: " << culprit->difference;
  error.attachNote() << summary;
  return result;
}

CheckResult checkEquivalent(ModuleOp before, ModuleOp after,
                            ArrayRef<Array> arguments,
                            const CheckOptions &options) {
  FailureOr<func::FuncOp> first = findEntry(before, options.compile.entry);
  FailureOr<func::FuncOp> second = findEntry(after, options.compile.entry);
  if (failed(first) || failed(second))
    return {Verdict::Refused};
  FailureOr<Signature> wanted = signatureOf(*first),
                       given = signatureOf(*second);
  if (failed(wanted) || failed(given))
    return {Verdict::Refused};
  if (llvm::Error error = checkArguments(*given, arguments)) {
    emitError(second->getLoc(), toString(std::move(error)));
    return {Verdict::Refused};
  }
  auto elementsOf = [](ArrayRef<ValueType> types) {
    return llvm::map_to_vector(types, [](const ValueType &type) {
      return Element::named(type.element);
    });
  };
  if (elementsOf(wanted->results) != elementsOf(given->results)) {
    emitError(second->getLoc())
        << "the functions return different types: " << first->getFunctionType()
        << " became " << second->getFunctionType();
    return {Verdict::Refused};
  }

  CheckResult result{Verdict::Agrees, options.tolerance};
  if (!result.tolerance)
    result.tolerance =
        std::max(defaultTolerance(*first), defaultTolerance(*second));
  Judge judge(*first, arguments, options, result.tolerance);
  if (!judge.ready())
    return {Verdict::Undefined};
  Judge other(*second, arguments, options, result.tolerance);
  if (!other.ready())
    return {Verdict::Differs};

  // Bufferization turns tensor arguments into memrefs. An argument is an output
  // only where it is a memref in both.
  std::vector<Array> found;
  size_t next = 0;
  while (next < given->results.size())
    found.push_back(other.reference(next++).values);
  for (auto [old, now, argument] :
       llvm::zip_equal(wanted->arguments, given->arguments, arguments)) {
    bool written = now.kind == ValueType::Kind::Buffer;
    if (old.kind == ValueType::Kind::Buffer)
      found.push_back(written ? other.reference(next).values : argument);
    next += written;
  }
  if (std::optional<size_t> output = judgeAll(judge, found, result))
    emitError(placeOf(*second, *output))
        << outputName(*wanted, *output) << " differs from the first program's: "
        << judge.describe(*output, found[*output]);
  return result;
}

} // namespace tw
