#include "check/Check.h"
#include "check/Judge.h"
#include "check/Layers.h"
#include "execute/Executable.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "reader/Entry.h"
#include "support/Diagnostics.h"
#include "support/Ops.h"
#include "llvm/Support/FormatVariadic.h"
#include <numbers>

namespace tw {
namespace {

using Verdict = CheckResult::Verdict;

/// A compiled program, and its signature before any script.
struct Candidate : Compiled {
  Signature written;
};

/// Refuses a transformed function that takes or returns something else.
llvm::Error checkComparable(const Signature &wanted, const Signature &given,
                            ArrayRef<Array> arguments) {
  if (llvm::Error error = checkArguments(given, arguments))
    return error;
  auto elementsOf = [](ArrayRef<ValueType> types) {
    return llvm::map_to_vector(types, [](const ValueType &type) {
      return Element::named(type.element);
    });
  };
  return elementsOf(wanted.results) == elementsOf(given.results)
             ? llvm::Error::success()
             : makeError("the functions return different types");
}

/// Bufferization turns tensor arguments into memrefs. An argument is an output
/// only where it is a memref in `wanted`.
std::vector<Array> outputsAs(const Signature &wanted, const Signature &given,
                             ArrayRef<Array> arguments,
                             function_ref<Array(size_t)> output) {
  std::vector<Array> found;
  size_t next = 0;
  while (next < given.results.size())
    found.push_back(output(next++));
  for (auto [old, now, argument] :
       llvm::zip_equal(wanted.arguments, given.arguments, arguments)) {
    bool written = now.kind == ValueType::Kind::Buffer;
    if (old.kind == ValueType::Kind::Buffer)
      found.push_back(written ? output(next) : argument);
    next += written;
  }
  return found;
}

FailureOr<Candidate> compileCopy(ModuleOp module, const CheckOptions &options) {
  OwningOpRef<ModuleOp> copy = module.clone(), schedule;
  if (ModuleOp given = options.schedule)
    schedule = given.clone();
  FailureOr<Compiled> compiled =
      compile(*copy, options.compile, schedule.get());
  if (failed(compiled))
    return failure();
  FailureOr<func::FuncOp> entry = findEntry(module, options.compile.entry);
  if (failed(entry))
    return failure();
  FailureOr<Signature> written = signatureOf(*entry);
  if (failed(written))
    return failure();
  return Candidate{std::move(*compiled), std::move(*written)};
}

llvm::Expected<std::vector<Array>> run(const Candidate &compiled,
                                       ArrayRef<Array> arguments,
                                       std::vector<double> &printed) {
  auto executable = Executable::load(compiled.image, compiled.signature);
  if (!executable)
    return executable.takeError();
  executable->library().notePrintedIn(printed);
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
  std::vector<Array> outputs = call->outputs();
  return outputsAs(compiled.written, compiled.signature, arguments,
                   [&](size_t output) { return outputs[output]; });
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
  for (Value buffer : writer.getDpsInits())
    values.push_back(denseCopy(builder, op->getLoc(), buffer));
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
  returnFirst(function, returned);
  return probes;
}

/// The first kernel whose result differs when every kernel's is returned.
std::optional<Culprit> findCulprit(ModuleOp module, const Report &report,
                                   ArrayRef<Array> arguments,
                                   const CheckOptions &options) {
  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
  OwningOpRef<ModuleOp> probed = module.clone();
  func::FuncOp function = *findEntry(*probed, options.compile.entry);
  std::vector<Probe> probes = addProbes(function, report);
  if (probes.empty())
    return std::nullopt;
  FailureOr<Candidate> compiled = compileCopy(*probed, options);
  if (failed(compiled))
    return std::nullopt;
  std::vector<double> printed;
  auto found = llvm::expectedToOptional(run(*compiled, arguments, printed));
  Judge judge(function, arguments, options, /*allowUndefined=*/true);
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

/// Fills in `result`, and gives the first output that differs. Where a layer is
/// to blame, that is `culprit`.
std::optional<size_t> judgeAll(Judge &judge, ArrayRef<Array> found,
                               ProbedRun runProbed, CheckResult &result,
                               std::optional<Culprit> &culprit) {
  std::optional<LayerVerdict> layers;
  for (auto [output, array] : llvm::enumerate(found)) {
    bool isFar = !judge.isWithinTolerance(output, array);
    if (isFar && !layers)
      layers = judgeLayers(judge, found, runProbed);
    std::optional<Agreement> agreement;
    if (!isFar || !(layers->culprit || layers->outputs.contains(output)))
      agreement = judge.judge(output, array);
    else if (!layers->culprit && layers->outputs[output])
      agreement = {.error = compare(array, judge.reference(output), 0).error,
                   .isByLayers = true};
    if (!agreement) {
      result.verdict = Verdict::Differs;
      culprit = layers->culprit;
      return output;
    }
    result.outputs.push_back(*agreement);
    result.tolerance = std::max(result.tolerance, judge.toleranceOf(output));
  }
  return std::nullopt;
}

void reportDifference(Location place, const std::string &summary,
                      const std::optional<Culprit> &culprit) {
  if (!culprit) {
    emitError(place, summary);
    return;
  }
  InFlightDiagnostic error = emitError(culprit->place);
  error << culprit->name
        << " is the first that differs: " << culprit->difference;
  error.attachNote() << summary;
}

void judgePrinted(Judge &judge, ArrayRef<double> numbers, func::FuncOp function,
                  StringRef whose, CheckResult &result) {
  llvm::Expected<std::optional<Agreement>> agreement =
      judge.judgePrinted(numbers);
  if (!agreement) {
    result.verdict = Verdict::Differs;
    emitError(function.getLoc()) << "what is printed differs from " << whose
                                 << ": " << toString(agreement.takeError());
  } else if ((result.printed = *agreement)) {
    result.tolerance =
        std::max(result.tolerance, judge.toleranceOf(result.outputs.size()));
  }
}

/// What a user loses by `options`' rounded weights. Without a tolerance, only
/// an answer of which less is left than is lost counts as wrong.
void measureLoss(ModuleOp module, Judge &judge, const CheckOptions &options,
                 CheckResult &result) {
  constexpr double ruinous = std::numbers::sqrt2 / 2;
  FailureOr<Candidate> compiled = compileCopy(module, options);
  if (failed(compiled)) {
    result.verdict = Verdict::Refused;
    return;
  }
  std::vector<double> printed;
  llvm::Expected<std::vector<Array>> found =
      run(*compiled, judge.arguments, printed);
  if (!found) {
    result.verdict = Verdict::Differs;
    emitError(judge.function.getLoc())
        << "the program failed with rounded weights: "
        << toString(found.takeError());
    return;
  }
  for (auto [output, array] : llvm::enumerate(*found)) {
    Loss loss = result.losses.emplace_back(judge.lossOf(output, array));
    if (options.tolerance ? loss.error <= options.tolerance
                          : loss.isInteger || loss.distance < ruinous)
      continue;
    result.verdict = Verdict::Differs;
    emitError(placeOf(judge.function, output))
        << outputName(compiled->written, output) << " loses too much with "
        << options.compile.weights
        << " weights: " << judge.describe(output, array);
    return;
  }
}

} // namespace

CheckResult checkCompiled(ModuleOp module, ArrayRef<Array> arguments,
                          const CheckOptions &given) {
  // Exact weights come first, so that no fault can hide behind a loss.
  CheckOptions options = given;
  options.compile.weights = CompileOptions().weights;
  FailureOr<Candidate> compiled = compileCopy(module, options);
  if (failed(compiled))
    return {Verdict::Refused};
  func::FuncOp function = *findEntry(module, options.compile.entry);
  if (llvm::Error error =
          checkComparable(compiled->written, compiled->signature, arguments)) {
    emitError(function.getLoc())
        << "the script changes the signature: " << toString(std::move(error));
    return {Verdict::Refused};
  }
  CheckResult result{Verdict::Agrees};
  // The interpreter goes first: it stops safely where the program is undefined.
  Judge judge(function, arguments, options);
  if (!judge.ready())
    return {Verdict::Undefined};
  std::vector<double> printed;
  llvm::Expected<std::vector<Array>> found = run(*compiled, arguments, printed);
  if (!found) {
    emitError(function.getLoc())
        << "the compiled program failed where the interpreter did not: "
        << toString(found.takeError());
    return {Verdict::Differs};
  }
  auto runProbed = [&]() -> std::optional<std::vector<Array>> {
    OwningOpRef<ModuleOp> copy = withLayersReturned(function);
    FailureOr<Candidate> probed = compileCopy(*copy, options);
    std::vector<double> ignored;
    if (failed(probed))
      return std::nullopt;
    return llvm::expectedToOptional(run(*probed, arguments, ignored));
  };
  std::optional<Culprit> culprit;
  std::optional<size_t> output =
      judgeAll(judge, *found, runProbed, result, culprit);
  if (!output) {
    judgePrinted(judge, printed, function, "the interpreter's", result);
    if (result.verdict == Verdict::Agrees &&
        given.compile.weights != options.compile.weights)
      measureLoss(module, judge, given, result);
    return result;
  }

  if (options.findKernel && !culprit)
    culprit = findCulprit(module, compiled->report, arguments, options);
  reportDifference(placeOf(function, *output),
                   outputName(compiled->written, *output) +
                       " differs from the interpreter's: " +
                       judge.describe(*output, (*found)[*output]),
                   culprit);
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
  if (llvm::Error error = checkComparable(*wanted, *given, arguments)) {
    emitError(second->getLoc())
        << toString(std::move(error)) << ": " << first->getFunctionType()
        << " became " << second->getFunctionType();
    return {Verdict::Refused};
  }

  CheckResult result{Verdict::Agrees};
  Judge judge(*first, arguments, options);
  if (!judge.ready())
    return {Verdict::Undefined};
  Judge other(*second, arguments, options);
  if (!other.ready())
    return {Verdict::Differs};

  std::vector<Array> found =
      outputsAs(*wanted, *given, arguments,
                [&](size_t output) { return other.reference(output).values; });
  auto runProbed = [&]() -> std::optional<std::vector<Array>> {
    OwningOpRef<ModuleOp> copy = withLayersReturned(*second);
    FailureOr<Interpretation> probed =
        interpret(*findEntry(*copy, options.compile.entry), arguments);
    if (failed(probed))
      return std::nullopt;
    std::vector<Array> values;
    for (const Reference &each : probed->outputs)
      values.push_back(each.values);
    return values;
  };
  std::optional<Culprit> culprit;
  if (std::optional<size_t> output =
          judgeAll(judge, found, runProbed, result, culprit))
    reportDifference(placeOf(*second, *output),
                     outputName(*wanted, *output) +
                         " differs from the first program's: " +
                         judge.describe(*output, found[*output]),
                     culprit);
  else if (std::optional<std::vector<double>> printed = other.printedNumbers())
    judgePrinted(judge, *printed, *second, "the first program's", result);
  return result;
}

} // namespace tw
