/// Errors and warnings as users read them.
#pragma once

#include "mlir/IR/Diagnostics.h"
#include "support/Mlir.h"
#include "llvm/Support/Error.h"

namespace tw {

/// A fault that has no place in a program.
inline llvm::Error makeError(const Twine &message) {
  return llvm::createStringError(message);
}

/// Makes control characters visible, so that a name stays text on one line.
std::string printable(StringRef text);

/// A file as a whole.
Location fileLocation(MLIRContext &context, StringRef name);

/// `file:line:column`, `file`, or empty where `location` names no file.
std::string formatLocation(Location location);
/// `message`, led by the place where there is one.
std::string withPlace(Location location, const Twine &message);

/// `file:line:column: error: message`, then a line for each note.
std::string formatDiagnostic(const Diagnostic &diagnostic);

/// While it lives, hands each of a context's diagnostics to `sink` as text.
class DiagnosticPrinter : public ScopedDiagnosticHandler {
public:
  using Sink = std::function<void(DiagnosticSeverity, StringRef text)>;
  DiagnosticPrinter(MLIRContext &context, Sink sink);
  DiagnosticPrinter(MLIRContext &context, raw_ostream &stream);
};

} // namespace tw
