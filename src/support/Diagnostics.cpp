#include "support/Diagnostics.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

namespace tw {
namespace {

StringRef severityName(DiagnosticSeverity severity) {
  switch (severity) {
  case DiagnosticSeverity::Error:
    return "error";
  case DiagnosticSeverity::Warning:
    return "warning";
  case DiagnosticSeverity::Remark:
    return "remark";
  case DiagnosticSeverity::Note:
    return "note";
  }
  llvm_unreachable("unknown severity");
}

std::string formatLine(const Diagnostic &diagnostic, StringRef place) {
  // A message may quote a type or an attribute of any size.
  constexpr size_t longest = 4000;
  std::string message = diagnostic.str();
  if (message.size() > longest)
    message = message.substr(0, longest) + " ...";

  std::string text = place.empty() ? "" : (place + ": ").str();
  text += (severityName(diagnostic.getSeverity()) + ": ").str();
  for (StringRef line : llvm::split(StringRef(message).rtrim(), '\n'))
    text += printable(line) + "\n";
  return text;
}

} // namespace

std::string printable(StringRef text) {
  std::string shown;
  for (unsigned char c : text) {
    if (c < ' ' || c == 0x7f)
      shown += "\\x" + llvm::utohexstr(c, /*LowerCase=*/true, /*Width=*/2);
    else
      shown += char(c);
  }
  return llvm::json::isUTF8(shown) ? shown : llvm::json::fixUTF8(shown);
}

Location fileLocation(MLIRContext &context, StringRef name) {
  return FileLineColLoc::get(&context, name, 0, 0);
}

std::string formatLocation(Location location) {
  auto place = location->findInstanceOf<FileLineColRange>();
  if (!place)
    return "";
  std::string file = printable(place.getFilename());
  if (place.getStartLine() == 0)
    return file;
  return (file + ":" + Twine(place.getStartLine()) + ":" +
          Twine(place.getStartColumn()))
      .str();
}

std::string withPlace(Location location, const Twine &message) {
  std::string place = formatLocation(location);
  return (place + (place.empty() ? "" : ": ") + message).str();
}

std::string formatDiagnostic(const Diagnostic &diagnostic) {
  std::string place = formatLocation(diagnostic.getLocation());
  std::string text = formatLine(diagnostic, place);
  for (const Diagnostic &note : diagnostic.getNotes()) {
    std::string own = formatLocation(note.getLocation());
    text += formatLine(note, own == place ? "" : own);
  }
  // The reader keeps what an exporter wrote in `loc(...)` behind an op's place.
  if (auto fused = dyn_cast<FusedLoc>(diagnostic.getLocation()))
    if (fused.getLocations().size() > 1)
      if (std::string origin = formatLocation(fused.getLocations()[1]);
          !origin.empty())
        text += origin + ": note: the op comes from here\n";
  return text;
}

DiagnosticPrinter::DiagnosticPrinter(MLIRContext &context, Sink sink)
    : ScopedDiagnosticHandler(
          &context, [sink = std::move(sink)](Diagnostic &diagnostic) {
            sink(diagnostic.getSeverity(), formatDiagnostic(diagnostic));
          }) {}

DiagnosticPrinter::DiagnosticPrinter(MLIRContext &context, raw_ostream &stream)
    : DiagnosticPrinter(context, [&stream](DiagnosticSeverity, StringRef text) {
        stream << text;
      }) {}

} // namespace tw
