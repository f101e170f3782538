#include "compile/Compiler.h"
#include "aten/Import.h"
#include "compile/Context.h"
#include "onnx/Import.h"
#include "prepare/Uninitialised.h"
#include "reader/Entry.h"
#include "reader/Reader.h"
#include "schedule/SavedSchedule.h"

namespace tw {

MLIRContext &Compiler::context() {
  if (!owned) {
    owned = makeContext();
    printer.emplace(*owned,
                    [this](DiagnosticSeverity severity, StringRef text) {
                      warnings += text;
                      sink(severity, text);
                    });
  }
  return *owned;
}

FailureOr<Program> Compiler::read(Sources sources) {
  auto reader = isAten(*sources.program)   ? importAten
                : isOnnx(*sources.program) ? importOnnx
                                           : readModule;
  Program program{reader(context(), std::move(sources.program))};
  if (!program.module || failed(checkLimits(*program.module)))
    return failure();
  FailureOr<func::FuncOp> entry = findEntry(*program.module, options.entry);
  if (failed(entry))
    return failure();
  FailureOr<Signature> signature = signatureOf(*entry);
  if (failed(signature))
    return failure();
  program.signature = std::move(*signature);
  if (sources.schedule) {
    program.scheduleName = sources.schedule->getBufferIdentifier();
    program.schedule = readModule(context(), std::move(sources.schedule));
    if (!program.schedule ||
        failed(takeSavedSchedule(program.schedule, options.decisions)))
      return failure();
  }
  options.instruments.lap("read");
  return program;
}

FailureOr<Compiled> Compiler::compile(Program &program) {
  // A failure's cause goes on its first line, so these warnings wait.
  std::string doubts;
  {
    llvm::raw_string_ostream stream(doubts);
    DiagnosticPrinter collector(context(), stream);
    warnOfUninitialised(*findEntry(*program.module, options.entry));
  }
  if (std::optional<Cache> cache = Cache::fromEnvironment();
      cache && usesCache && options.cpu.empty() && options.triple.empty())
    options.bandwidths = cache->bandwidths();
  FailureOr<Compiled> compiled =
      tw::compile(*program.module, options, program.schedule.get());
  warnings += doubts;
  sink(DiagnosticSeverity::Warning, doubts);
  if (succeeded(compiled))
    warnOfUnusedDecisions(fileLocation(context(), program.scheduleName),
                          options.decisions, compiled->decisions);
  return compiled;
}

FailureOr<Compiled>
Compiler::obtain(Sources sources,
                 function_ref<LogicalResult(const Signature &)> accept) {
  std::optional<Cache> cache;
  // Text is not stored, but is priced by the cache's bandwidths as the code is.
  if (usesCache && options.emit >= Emit::Object &&
      !options.instruments.watchPasses())
    cache = Cache::fromEnvironment();
  std::string key;
  if (cache) {
    key = cache->key(*sources.program, sources.schedule.get(), options);
    if (std::optional<Compiled> found = cache->find(key, options)) {
      if (accept && failed(accept(found->signature)))
        return failure();
      sink(DiagnosticSeverity::Warning, found->warnings);
      return std::move(*found);
    }
  }

  warnings.clear();
  FailureOr<Program> program = read(std::move(sources));
  if (failed(program) || (accept && failed(accept(program->signature))))
    return failure();
  FailureOr<Compiled> compiled = compile(*program);
  if (failed(compiled))
    return failure();
  compiled->warnings = warnings;
  if (cache && compiled->image.weights.view.size() <= mostCachedBytes)
    cache->store(key, *compiled);
  return compiled;
}

} // namespace tw
