#include "reader/Source.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "support/Diagnostics.h"
#include "support/Files.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace tw {
namespace {

llvm::Error errorAt(const llvm::MemoryBuffer &source, size_t offset,
                    const Twine &cause) {
  StringRef before = source.getBuffer().take_front(offset);
  return llvm::make_error<SourceError>(source.getBufferIdentifier(), cause,
                                       before.count('\n') + 1,
                                       offset - before.rfind('\n'));
}

std::string withUnixLineEnds(StringRef text) {
  std::string result;
  result.reserve(text.size());
  for (size_t end; (end = text.find('\r')) != StringRef::npos;) {
    result += text.take_front(end);
    result += '\n';
    text = text.drop_front(end + 1);
    text.consume_front("\n");
  }
  return result += text;
}

bool startsOperator(StringRef text) {
  if (text.front() != 'd' && text.front() != 'm')
    return StringRef("+-*").contains(text.front());
  return (text.consume_front("div") || text.consume_front("mod")) &&
         !text.empty() && !llvm::isAlnum(text.front()) && text.front() != '_';
}

/// MLIR recurses on each bracket, each unary minus and each affine operator.
llvm::Error checkNesting(const llvm::MemoryBuffer &source) {
  StringRef text = source.getBuffer();
  std::string open;
  size_t minuses = 0, operators = 0;
  for (size_t at = 0; at < text.size();) {
    if (size_t end = skipStringOrComment(text, at); end != at) {
      at = end;
      continue;
    }
    char c = text[at];
    if (c == '(' || c == '[' || c == '{' ||
        (c == '<' && !text.substr(at + 1).ltrim().starts_with("="))) {
      open += c;
    } else if (c == '>') {
      if (!minuses && !open.empty() && open.back() == '<')
        open.pop_back();
    } else if (c == ')' || c == ']' || c == '}') {
      // Any `<` that is still open was no bracket.
      size_t match = open.find_last_not_of('<');
      open.resize(match == std::string::npos ? 0 : match);
    }
    if (c == ',' || c == '=' || c == ':')
      operators = 0;
    else if (!open.empty() && (open.back() == '(' || open.back() == '['))
      operators += startsOperator(text.substr(at));
    if (operators > limits::affineOperators)
      return errorAt(source, at,
                     "an affine expression is over the limit of " +
                         Twine(limits::affineOperators) + " operators");
    if (!llvm::isSpace(c))
      minuses = c == '-' ? minuses + 1 : 0;
    if (open.size() > limits::nesting || minuses > limits::nesting)
      return errorAt(source, at,
                     "nesting is deeper than the limit of " +
                         Twine(limits::nesting));
    ++at;
  }
  return llvm::Error::success();
}

} // namespace

char SourceError::ID;

void SourceError::log(raw_ostream &stream) const {
  stream << printable(file);
  if (line)
    stream << ':' << line << ':' << column;
  stream << ": error: " << cause;
}

size_t skipStringOrComment(StringRef text, size_t offset) {
  if (text[offset] == '/' && text.substr(offset).starts_with("//"))
    return std::min(text.find('\n', offset), text.size());
  if (text[offset] != '"')
    return offset;
  for (size_t end = offset; (end = text.find('"', end + 1)) != StringRef::npos;)
    if ((end - text.find_last_not_of('\\', end)) % 2)
      return end + 1;
  return text.size();
}

llvm::Expected<Source> decodeSource(Source source) {
  if (isBytecode(*source))
    return source;
  std::string name = source->getBufferIdentifier().str();
  auto replace = [&](StringRef text) {
    source = llvm::MemoryBuffer::getMemBufferCopy(text, name);
  };

  ArrayRef<char> bytes(source->getBufferStart(), source->getBufferSize());
  if (llvm::hasUTF16ByteOrderMark(bytes)) {
    std::string text;
    if (bytes.size() % 2 || !llvm::convertUTF16ToUTF8String(bytes, text))
      return llvm::make_error<SourceError>(
          name, "the file starts as UTF-16 text but is cut off or damaged");
    replace(text);
  }
  if (StringRef text = source->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    replace(text);
  if (source->getBuffer().contains('\0'))
    return llvm::make_error<SourceError>(
        name, "the file holds binary data, and is not an ONNX model, MLIR "
              "bytecode or "
              "text (UTF-8, or UTF-16 with a byte-order mark)");
  if (source->getBuffer().contains('\r'))
    replace(withUnixLineEnds(source->getBuffer()));
  if (llvm::Error error = checkNesting(*source))
    return error;
  return source;
}

llvm::Expected<Source> loadSource(StringRef path) {
  auto bytes = readFile(path);
  if (!bytes)
    return llvm::make_error<SourceError>(displayName(path),
                                         toString(bytes.takeError()));
  return decodeSource(std::move(*bytes));
}

} // namespace tw
