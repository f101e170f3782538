#include "stepwise/Observer.h"
#include "check/Check.h"
#include "execute/Sizes.h"
#include "mlir/IR/Verifier.h"
#include "reader/Entry.h"
#include "support/Diagnostics.h"

namespace tw {
namespace {

/// Tried in turn for every dynamic extent, until the program has an answer. A
/// prime leaves short tiles.
constexpr StringLiteral usualExtents[] = {"13", "16", "4"};

/// Keeps the first error from the user.
class FirstError : ScopedDiagnosticHandler {
public:
  explicit FirstError(MLIRContext *context)
      : ScopedDiagnosticHandler(context, [this](Diagnostic &diagnostic) {
          if (text.empty() &&
              diagnostic.getSeverity() == DiagnosticSeverity::Error)
            text = diagnostic.str();
        }) {}
  std::string text;
};

/// A pass may rely on how a private function is called.
SmallVector<func::FuncOp> entriesOf(ModuleOp module) {
  SmallVector<func::FuncOp> entries;
  module.walk([&](func::FuncOp function) {
    if (!function.isExternal() &&
        (function.isPublic() ||
         function.symbolKnownUseEmpty(function->getParentOp())))
      entries.push_back(function);
  });
  return entries;
}

llvm::Error checkInterpreted(func::FuncOp entry) {
  llvm::SetVector<OperationName> names;
  for (func::FuncOp function : reachableFunctions(entry))
    function.walk([&](Operation *op) { names.insert(op->getName()); });
  for (OperationName name : names)
    if (!isInterpreted(name))
      return makeError("the interpreter does not know '" + name.getStringRef() +
                       "'");
  return llvm::Error::success();
}

llvm::Expected<std::vector<Array>> randomArguments(const Signature &signature,
                                                   StringRef sizes) {
  llvm::Expected<ShapeRanges> ranges = resolveSizes(sizes, signature);
  if (!ranges)
    return ranges.takeError();
  std::vector<Array> arrays;
  for (auto [type, extents] : llvm::zip_equal(signature.arguments, *ranges)) {
    auto shape = llvm::map_to_vector(extents, std::mem_fn(&Bounds::high));
    llvm::Expected<Array> array =
        Array::allocate(Element::named(type.element), shape);
    if (!array)
      return array.takeError();
    fillRandomly(*array, /*seed=*/0, arrays.size());
    arrays.push_back(*array);
  }
  return arrays;
}

} // namespace

Observer::Observer(ModuleOp program, std::string sizes)
    : program(program), sizes(std::move(sizes)), previous(program.clone()),
      print(program) {}

llvm::Expected<std::optional<std::string>>
Observer::compare(func::FuncOp before) {
  FirstError error(program.getContext());
  CheckOptions options;
  options.compile.entry = before.getSymName();
  FailureOr<func::FuncOp> after = findEntry(program, options.compile.entry);
  if (failed(after))
    return makeError("there is no longer one 'func.func' of that name");
  for (func::FuncOp function : {before, *after})
    if (llvm::Error unknown = checkInterpreted(function))
      return unknown;
  FailureOr<Signature> signature = signatureOf(before);
  if (failed(signature))
    return makeError(error.text);

  SmallVector<StringRef> attempts = {""};
  if (llvm::any_of(signature->arguments, [](const ValueType &type) {
        return llvm::is_contained(type.shape, ValueType::dynamic);
      }))
    attempts = sizes.empty() ? to_vector_of<StringRef>(ArrayRef(usualExtents))
                             : SmallVector<StringRef>{sizes};
  for (StringRef extents : attempts) {
    llvm::Expected<std::vector<Array>> arguments =
        randomArguments(*signature, extents);
    if (!arguments)
      return arguments.takeError();
    error.text.clear();
    switch (checkEquivalent(*previous, program, *arguments, options).verdict) {
    case CheckResult::Verdict::Agrees:
      return std::nullopt;
    case CheckResult::Verdict::Differs:
      return error.text +
             (extents.empty() ? "" : " (--check-shape " + extents.str() + ")");
    case CheckResult::Verdict::Refused:
      return makeError(error.text);
    case CheckResult::Verdict::Undefined:
      break;
    }
  }
  return makeError("it has no defined answer: " + error.text +
                   (attempts.size() > 1 ? "; try --check-shape" : ""));
}

LogicalResult Observer::observe(const Twine &step, Location place,
                                Operation *scope) {
  OperationFingerPrint now(program);
  if (std::exchange(print, now) == now)
    return success();
  std::string fault;
  if (FirstError error(program.getContext()); failed(verify(program)))
    fault = error.text;
  if (!fault.empty())
    return emitError(place) << step << " leaves invalid IR: " << fault;

  auto changed = dyn_cast<func::FuncOp>(scope);
  for (func::FuncOp before : entriesOf(*previous)) {
    if (changed && llvm::none_of(reachableFunctions(before), [&](auto reached) {
          return reached.getSymName() == changed.getSymName();
        }))
      continue;
    std::string name = "@" + before.getSymName().str();
    llvm::Expected<std::optional<std::string>> difference = compare(before);
    if (difference && *difference)
      return emitError(place) << step << " changes the answer of " << name
                              << ": " << **difference;
    if (difference)
      continue;
    std::string reason = toString(difference.takeError());
    if (warned.insert(name).second)
      emitWarning(before.getLoc())
          << "cannot check " << name << " across " << step << ": " << reason;
  }
  previous = program.clone();
  return success();
}

} // namespace tw
