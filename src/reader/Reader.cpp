#include "reader/Reader.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "reader/Tosa.h"
#include "reader/Upgrade.h"
#include "reader/Weights.h"
#include "support/Diagnostics.h"
#include "support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

namespace tw {
namespace {

/// A module, or null, and the diagnostics that reading it gave.
struct Attempt {
  OwningOpRef<ModuleOp> module;
  std::vector<Diagnostic> diagnostics;
};

OwningOpRef<ModuleOp> asModule(Block &block, Location file) {
  OwningOpRef<ModuleOp> module =
      mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
          &block, file.getContext(), file);
  if (module)
    (*module)->setLoc(file);
  return module;
}

/// Puts each op's place in the file before what its `loc(...)` says, which may
/// be nothing, or the same for many ops.
void locateInFile(const AsmParserState &state, llvm::SourceMgr &sources,
                  StringRef name) {
  for (const auto &definition : state.getOpDefs()) {
    auto [line, column] = sources.getLineAndColumn(definition.loc.Start);
    Operation *op = definition.op;
    Location place = FileLineColLoc::get(op->getContext(), name, line, column);
    op->setLoc(FusedLoc::get(op->getContext(), {place, op->getLoc()}));
  }
}

Attempt parseText(MLIRContext &context, StringRef text, StringRef name) {
  Attempt attempt;
  ScopedDiagnosticHandler collector(&context, [&](Diagnostic &diagnostic) {
    attempt.diagnostics.push_back(std::move(diagnostic));
  });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, name), {});
  Block block;
  AsmParserState state;
  bool hasLocations = text.contains("loc(");
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  if (failed(parseAsmSourceFile(sources, &block, config,
                                hasLocations ? &state : nullptr)))
    return attempt;
  if (hasLocations)
    locateInFile(state, sources, name);
  attempt.module = asModule(block, fileLocation(context, name));
  if (attempt.module && failed(verify(*attempt.module)))
    attempt.module = nullptr;
  return attempt;
}

StringRef adviceOn(StringRef dialect, StringRef op) {
  if (dialect == "tm_tensor")
    return llvm::StringSwitch<StringRef>(op)
        .Case("attention", "decompose scaled_dot_product_attention before "
                           "exporting, or write it with matmul and softmax")
        .Case("scan", "it comes from cumsum or cumprod: decompose those before "
                      "exporting, or keep them outside the exported part")
        .Case("scatter", "it comes from scatter, index_put or bincount: "
                         "decompose those before exporting, or use torch.where")
        .Default("it comes from sort, topk or kthvalue: decompose those before "
                 "exporting, or keep them outside the exported part");
  if (dialect == "torch" || dialect == "torch_c")
    return "export with output_type=\"linalg-on-tensors\", and decompose any "
           "op that torch-mlir cannot lower";
  return "lower it to linalg, tensor and arith first";
}

/// Says an unknown dialect's name and the way out, where MLIR would list every
/// dialect that it has and suggest a flag of another tool.
bool reportForeignDialect(const Diagnostic &diagnostic, StringRef line) {
  std::string message = diagnostic.str();
  if (!llvm::Regex("unregistered[ -]dialect|not found for custom op")
           .match(message))
    return false;
  Location location = diagnostic.getLocation();
  MLIRContext *context = location.getContext();
  std::string text = line.str() + " " + message;
  llvm::Regex name("([!#\"'=] ?|^ *)([a-z_][a-z_0-9]*)(\\.[A-Za-z_0-9.]+|')");
  SmallVector<StringRef> match;
  for (StringRef rest = text; name.match(rest, &match);
       rest = rest.drop_front(match[0].end() - rest.begin())) {
    StringRef dialect = match[2], op = match[3].drop_front();
    if (context->getOrLoadDialect(dialect))
      continue;
    InFlightDiagnostic error = emitError(location) << "cannot compile ";
    if (!op.empty())
      error << "'" << dialect << "." << op << "' of ";
    error << "the dialect '" << dialect << "', which is not part of MLIR";
    error.attachNote() << adviceOn(dialect, op);
    return true;
  }
  return false;
}

/// Emits `diagnostic`, with the line of `text` that it points into.
void report(Diagnostic diagnostic, StringRef text, StringRef name) {
  MLIRContext *context = diagnostic.getLocation().getContext();
  auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  // Some ops build their bodies with no location.
  if (!place) {
    InFlightDiagnostic located = context->getDiagEngine().emit(
        fileLocation(*context, name), diagnostic.getSeverity());
    located << diagnostic.str();
    return;
  }
  StringRef line;
  if (place.getLine() && place.getFilename() == name) {
    for (unsigned skipped = 1; skipped < place.getLine(); ++skipped)
      text = text.split('\n').second;
    line = text.split('\n').first;
  }
  size_t column = line.empty() ? 0 : std::max(place.getColumn(), 1u) - 1;
  size_t first = column > 70 ? column - 50 : 0;
  if (reportForeignDialect(diagnostic, line.substr(first, 200)))
    return;
  if (!line.empty()) {
    std::string shown = line.substr(first, 100).str();
    llvm::replace(shown, '\t', ' ');
    diagnostic << Twine("\n" + shown + "\n" + std::string(column - first, ' ') +
                        "^");
  }
  context->getDiagEngine().emit(std::move(diagnostic));
}

OwningOpRef<ModuleOp> readText(MLIRContext &context,
                               const llvm::MemoryBuffer &source) {
  StringRef name = source.getBufferIdentifier();
  Weights weights(source);
  StringRef text = weights.text();
  Attempt attempt = parseText(context, text, name);
  std::optional<std::string> upgraded;
  if (!attempt.module && (upgraded = upgradeSpellings(text))) {
    text = *upgraded;
    attempt = parseText(context, text, name);
  }
  // A failure's first line is its cause.
  for (bool errors : {true, false})
    for (Diagnostic &diagnostic : attempt.diagnostics)
      if ((diagnostic.getSeverity() == DiagnosticSeverity::Error) == errors)
        report(std::move(diagnostic), text, name);
  if (!attempt.module || failed(weights.restore(*attempt.module)))
    return nullptr;
  return std::move(attempt.module);
}

OwningOpRef<ModuleOp> readBytecode(MLIRContext &context, Source source) {
  std::string name = source->getBufferIdentifier().str();
  Location file = fileLocation(context, name);
  // Weights are used where they lie, so the context keeps the file alive.
  auto sources = std::make_shared<llvm::SourceMgr>();
  constexpr llvm::Align blobAlignment = llvm::Align::Constant<64>();
  if (!llvm::isAddrAligned(blobAlignment, source->getBufferStart())) {
    auto aligned = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
        source->getBufferSize(), name, blobAlignment);
    if (!aligned) {
      emitError(file) << "there is not enough memory to read the file";
      return nullptr;
    }
    llvm::copy(source->getBuffer(), aligned->getBufferStart());
    source = std::move(aligned);
  }
  sources->AddNewSourceBuffer(std::move(source), {});

  Attempt attempt;
  {
    ScopedDiagnosticHandler collector(&context, [&](Diagnostic &diagnostic) {
      attempt.diagnostics.push_back(std::move(diagnostic));
    });
    Block block;
    if (succeeded(readBytecodeFile(sources, &block, ParserConfig(&context))))
      attempt.module = asModule(block, file);
  }
  for (Diagnostic &diagnostic : attempt.diagnostics)
    report(std::move(diagnostic), "", name);
  if (!attempt.module && attempt.diagnostics.empty())
    emitError(file) << "the bytecode is cut off or damaged";
  if (attempt.module)
    attempt.module->walk([&](Operation *op) {
      if (!op->getLoc()->findInstanceOf<FileLineColLoc>())
        op->setLoc(file);
    });
  return std::move(attempt.module);
}

} // namespace

OwningOpRef<ModuleOp> readModule(MLIRContext &context, Source bytes) {
  llvm::Expected<Source> source = decodeSource(std::move(bytes));
  if (!source) {
    llvm::handleAllErrors(source.takeError(), [&](const SourceError &error) {
      emitError(
          FileLineColLoc::get(&context, error.file, error.line, error.column),
          error.cause);
    });
    return nullptr;
  }
  OwningOpRef<ModuleOp> module = isBytecode(**source)
                                     ? readBytecode(context, std::move(*source))
                                     : readText(context, **source);
  if (!module || failed(checkWeights(*module)) || failed(lowerTosa(*module)))
    return nullptr;
  return module;
}

OwningOpRef<ModuleOp> readModuleFile(MLIRContext &context, StringRef path) {
  auto bytes = readFile(path);
  if (bytes)
    return readModule(context, std::move(*bytes));
  emitError(fileLocation(context, displayName(path)),
            toString(bytes.takeError()));
  return nullptr;
}

OwningOpRef<ModuleOp> readModuleString(MLIRContext &context, StringRef bytes,
                                       StringRef name) {
  // Text is copied as it is shortened, but bytecode would outlive `bytes`.
  Source view = llvm::MemoryBuffer::getMemBuffer(
      bytes, name, /*RequiresNullTerminator=*/false);
  if (isBytecode(*view))
    view = llvm::MemoryBuffer::getMemBufferCopy(bytes, name);
  return readModule(context, std::move(view));
}

} // namespace tw
