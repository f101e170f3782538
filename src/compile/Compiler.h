/// The one way from a user's files to compiled code.
#pragma once

#include "compile/Cache.h"
#include "reader/Source.h"
#include "support/Diagnostics.h"

namespace tw {

/// The bytes of a program and of its schedule, which may be null.
struct Sources {
  Source program, schedule;
};

/// A verified program within the limits, and its entry's signature.
struct Program {
  OwningOpRef<ModuleOp> module;
  Signature signature;
  /// Null unless the schedule is a transform script.
  OwningOpRef<ModuleOp> schedule;
  /// The schedule's file, for messages.
  std::string scheduleName;
};

/// A method that fails has given the sink the reason.
class Compiler {
public:
  explicit Compiler(DiagnosticPrinter::Sink sink) : sink(std::move(sink)) {}

  /// A saved schedule's decisions go into `options`.
  FailureOr<Program> read(Sources sources);

  /// Warns of plainly uninitialised values, then compiles and uses up the
  /// module.
  FailureOr<Compiled> compile(Program &program);

  /// Reads and compiles, unless the cache has the outcome, whose warnings are
  /// then given again. `accept`, if any, may refuse before the long work.
  FailureOr<Compiled>
  obtain(Sources sources,
         function_ref<LogicalResult(const Signature &)> accept = nullptr);

  /// Made when it is first needed, as a cached program needs none.
  MLIRContext &context();

  CompileOptions options;
  bool usesCache = true;
  /// Larger weights than this are not put into the cache.
  size_t mostCachedBytes = SIZE_MAX;

private:
  DiagnosticPrinter::Sink sink;
  std::unique_ptr<MLIRContext> owned;
  std::optional<DiagnosticPrinter> printer;
  std::string warnings;
};

} // namespace tw
