#include "Inputs.h"
#include "execute/Executable.h"
#include "execute/Sizes.h"
#include "reader/Npy.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace tw {
namespace {

/// Puts each `NAME=` at its argument's place, and the others in order between.
llvm::Expected<std::vector<StringRef>> inOrder(ArrayRef<std::string> given,
                                               const Signature &signature) {
  std::vector<StringRef> placed(signature.arguments.size()), unnamed;
  bool hasNames = llvm::any_of(signature.arguments, [](const ValueType &type) {
    return !type.name.empty();
  });
  for (StringRef text : given) {
    // A name may hold an `=` itself, so the longest that fits is meant.
    StringRef *place = nullptr, value = text;
    for (auto [type, slot] : llvm::zip_equal(signature.arguments, placed))
      if (StringRef rest = text; !type.name.empty() &&
                                 rest.consume_front(type.name + "=") &&
                                 rest.size() < value.size())
        std::tie(place, value) = std::pair(&slot, rest);
    if (place && place->data())
      return makeError("-i gives '" +
                       printable(text.drop_back(value.size() + 1)) + "' twice");
    if (!place && hasNames && text.contains('=') &&
        !llvm::sys::fs::exists(text))
      return makeError("there is no input named '" +
                       printable(text.split('=').first) + "'; the inputs are " +
                       listArguments(signature));
    if (place)
      *place = value;
    else
      unnamed.push_back(text);
  }
  if (size_t count = placed.size(); given.size() != count)
    return makeError("'" + signature.entry + "' takes " + Twine(count) +
                     (count == 1 ? " argument (" : " arguments (") +
                     listArguments(signature) + "), but -i gives " +
                     Twine(given.size()));
  ArrayRef<StringRef> rest = unnamed;
  for (StringRef &slot : placed)
    if (!slot.data())
      slot = rest.consume_front();
  return placed;
}

std::optional<Array> parseNumber(StringRef text) {
  auto scalar = [](StringRef element) {
    return cantFail(Array::allocate(Element::named(element), {}));
  };
  int64_t integer = text == "true";
  if (text == "true" || text == "false" ||
      llvm::to_integer(text, integer, 10)) {
    Array array = scalar("i64");
    array.setInteger(0, integer);
    return array;
  }
  double real;
  if (text.empty() || !llvm::to_float(text, real))
    return std::nullopt;
  Array array = scalar("f64");
  array.setReal(0, real);
  return array;
}

llvm::Expected<Array> readArray(StringRef path) {
  auto file = readFile(path);
  if (!file)
    return file.takeError();
  return parseNpy((*file)->getBuffer());
}

/// Appends to `notes` where a file's elements had to be converted.
FailureOr<Array> loadArgument(Session &session, StringRef text,
                              const Signature &signature, size_t argument,
                              std::string &notes) {
  const ValueType &type = signature.arguments[argument];
  std::optional<Array> number = parseNumber(text);
  if (number && !type.shape.empty() && llvm::sys::fs::exists(text))
    number.reset();
  auto refuse = [&](const Twine &cause) {
    session.fail(cause, number ? "" : text);
    return failure();
  };

  llvm::Expected<Array> array = number ? *number : readArray(text);
  if (!array)
    return refuse(toString(array.takeError()));
  if (!fits(array->shape(), type))
    return refuse(describeArgument(signature, argument) + ", but the input " +
                  (number ? "is the number " + text.str()
                          : "has shape " + formatShape(array->shape())));
  Element element = Element::named(type.element);
  llvm::Expected<Array> converted = convert(*array, element);
  if (!converted)
    return refuse(describeArgument(signature, argument) + ", and " +
                  toString(converted.takeError()));
  // Unlike MLIR's integers, a model's have a sign.
  if (!type.name.empty() && array->element().kind == Element::Kind::Unsigned)
    for (int64_t index = 0; index < converted->size(); ++index)
      if (converted->real(index) < 0)
        return refuse(describeArgument(signature, argument) +
                      ", which cannot hold " + array->formatElement(index));
  if (!number && array->element() != element)
    notes += printable(displayName(text)) + ": note: converted from " +
             array->element().name() + " to " + type.element +
             " for argument " + std::to_string(argument) + "\n";
  return *converted;
}

} // namespace

std::string appendSizes(std::string &sizes, StringRef text) {
  sizes += (sizes.empty() ? "" : ",") + text.str();
  return isListOfSizes(text) ? "" : "extents such as 8x128 or 1x1..512";
}

std::vector<std::vector<int64_t>> shapesOf(ArrayRef<Array> arrays) {
  std::vector<std::vector<int64_t>> shapes;
  for (const Array &array : arrays)
    shapes.push_back(array.shape());
  return shapes;
}

Inputs::Inputs(CommandLine &line, CompileOptions &options) {
  line.add(
      "-i X",
      "the next argument, or NAME=X: a .npy file, or a number for a scalar",
      given);
  line.add("--seed N", "seeds the random inputs used without -i (default: 0)",
           seed);
  line.add("--shape AxB",
           "the next dynamic argument's shape, one number for every '?', or "
           "NAME=...",
           [&](StringRef text) {
             std::string wanted = appendSizes(sizes, text);
             options.sizes = specialises ? sizes : "";
             return wanted;
           });
  line.add("--specialise", "make the code for --shape alone, as compile does",
           [&](StringRef) {
             specialises = true;
             options.sizes = sizes;
             return "";
           });
}

llvm::Expected<std::vector<Array>>
Inputs::random(const Signature &signature) const {
  llvm::Expected<ShapeRanges> ranges = resolveSizes(sizes, signature);
  if (!ranges)
    return ranges.takeError();
  Signature fixed = signature;
  for (auto [index, type, shape] : llvm::enumerate(fixed.arguments, *ranges))
    for (auto [extent, range] : llvm::zip_equal(type.shape, shape))
      if ((extent = range.high) == Bounds::infinity)
        return makeError(describeArgument(signature, index) +
                         ": give its extents with --shape, or inputs with -i");
  if (llvm::Error error = checkMemory(fixed))
    return error;

  std::vector<Array> arrays;
  for (const ValueType &type : fixed.arguments) {
    auto array = Array::allocate(Element::named(type.element), type.shape);
    if (!array)
      return array.takeError();
    fillRandomly(*array, seed, arrays.size());
    // A model's wide integers are tokens, masks and segments, which these suit.
    if (!type.name.empty() && (type.element == "i64" || type.element == "i32"))
      for (int64_t index = 0; index < array->size(); ++index)
        array->setInteger(index, array->integer(index) & 1);
    arrays.push_back(*array);
  }
  return arrays;
}

FailureOr<std::vector<Array>> Inputs::load(Session &session,
                                           const Signature &signature) const {
  auto refuse = [&](llvm::Error error) {
    session.fail(std::move(error));
    return failure();
  };
  if (given.empty()) {
    llvm::Expected<std::vector<Array>> arrays = random(signature);
    if (!arrays)
      return refuse(arrays.takeError());
    return std::move(*arrays);
  }
  if (!sizes.empty() && !specialises)
    return refuse(makeError("--shape is for random inputs, and -i is given"));
  llvm::Expected<std::vector<StringRef>> texts = inOrder(given, signature);
  if (!texts)
    return refuse(texts.takeError());
  if (llvm::Error error = checkMemory(signature))
    return refuse(std::move(error));

  std::vector<Array> arrays;
  std::string notes;
  for (auto [index, text] : llvm::enumerate(*texts)) {
    FailureOr<Array> array =
        loadArgument(session, text, signature, index, notes);
    if (failed(array))
      return failure();
    arrays.push_back(*array);
  }
  session.print(notes);
  return arrays;
}

llvm::Error checkMemory(const Signature &signature, int64_t otherBytes) {
  double total = otherBytes;
  for (const ValueType &type :
       llvm::concat<const ValueType>(signature.arguments, signature.results)) {
    double bytes = Element::named(type.element).bytes;
    for (int64_t extent : type.shape)
      bytes *= std::max<int64_t>(extent, 0);
    total += bytes;
  }
  if (total <= limits::memoryBytes())
    return llvm::Error::success();
  return makeError("a call of '" + signature.entry + "' needs " +
                   formatBytes(total) + " of memory, and the limit here is " +
                   formatBytes(limits::memoryBytes()));
}

} // namespace tw
