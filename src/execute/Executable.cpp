#include "execute/Executable.h"
#include "runtime/Runtime.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

namespace tw {
namespace {

bool isBuffer(const ValueType &type) {
  return type.kind == ValueType::Kind::Buffer;
}

/// Such as `tensor<?x3xf32> [batch, 3]`.
std::string formatNamedType(const ValueType &type) {
  SmallVector<std::string> extents;
  for (auto [extent, name] : llvm::zip(type.shape, type.extentNames))
    extents.push_back(name.empty() ? formatShape(extent) : printable(name));
  return formatType(type) +
         (extents.empty() ? "" : " [" + llvm::join(extents, ", ") + "]");
}

void appendSlots(const ValueType &type, const Array &array,
                 SmallVectorImpl<uint64_t> &slots) {
  uint64_t slot = 0;
  if (type.kind == ValueType::Kind::Scalar)
    std::memcpy(&slot, array.data(), array.element().bytes);
  else
    slot = reinterpret_cast<uintptr_t>(array.data());
  slots.push_back(slot);
  for (auto [declared, extent] : llvm::zip_equal(type.shape, array.shape()))
    if (declared == ValueType::dynamic)
      slots.push_back(extent);
}

llvm::Error checkRoom(const Signature &signature, size_t result,
                      ArrayRef<int64_t> shape, const Array &room) {
  const ValueType &type = signature.results[result];
  if (room.shape() == shape && room.element() == Element::named(type.element))
    return llvm::Error::success();
  ValueType found = type;
  found.shape = shape;
  return makeError(outputName(signature, result) + " is " + formatType(found) +
                   ", but its array has shape " + formatShape(room.shape()) +
                   " and element type " + room.element().name());
}

struct LateResult : TwLateResult {
  const Signature *signature;
  unsigned number;
  Array *array;
  decltype(&Array::allocate) allocate;
  std::string problem;

  static int copy(TwLateResult *base, const void *elements,
                  const int64_t *extents) {
    auto &self = *static_cast<LateResult *>(base);
    const ValueType &type = self.signature->results[self.number];
    ArrayRef shape(extents, type.shape.size());
    if (llvm::Error error =
            self.allocate
                ? self.allocate(Element::named(type.element), shape)
                      .moveInto(*self.array)
                : checkRoom(*self.signature, self.number, shape, *self.array)) {
      self.problem = toString(std::move(error));
      return 1;
    }
    std::copy_n(static_cast<const char *>(elements), self.array->bytes().size(),
                self.array->data());
    return 0;
  }
};

} // namespace

llvm::Error Call::run() {
  if (lateResults.empty())
    return library->call(slots);
  SmallVector<LateResult, 2> late;
  late.reserve(lateResults.size());
  for (unsigned number : lateResults) {
    size_t fromEnd = signature->results.size() - number;
    late.push_back({{LateResult::copy},
                    signature,
                    number,
                    arrays.end() - fromEnd,
                    allocate});
    *(slots.end() - fromEnd) = reinterpret_cast<uintptr_t>(&late.back());
  }
  llvm::Error error = library->call(slots);
  for (const LateResult &result : late)
    if (!result.problem.empty()) {
      consumeError(std::move(error));
      return makeError(result.problem);
    }
  return error;
}

std::string describeArgument(const Signature &signature, size_t argument) {
  const ValueType &type = signature.arguments[argument];
  if (!type.name.empty())
    return "input '" + printable(type.name) + "' is " + formatNamedType(type);
  return "argument " + std::to_string(argument) + " of '" +
         printable(signature.entry) + "' is " + formatType(type);
}

std::string listArguments(const Signature &signature) {
  auto spell = [](const ValueType &type) {
    return (type.name.empty() ? "" : "'" + printable(type.name) + "': ") +
           formatNamedType(type);
  };
  return llvm::join(llvm::map_range(signature.arguments, spell), ", ");
}

llvm::Error checkArguments(const Signature &signature,
                           ArrayRef<Array> arguments) {
  if (arguments.size() != signature.arguments.size())
    return makeError("'" + printable(signature.entry) + "' takes " +
                     Twine(signature.arguments.size()) + " arguments, not " +
                     Twine(arguments.size()));
  for (auto [index, type, array] :
       llvm::enumerate(signature.arguments, arguments))
    if (!fits(array.shape(), type) ||
        array.element() != Element::named(type.element))
      return makeError(describeArgument(signature, index) +
                       ", but the input has shape " +
                       formatShape(array.shape()) + " and element type " +
                       array.element().name());
  return llvm::Error::success();
}

std::vector<Array> Call::outputs() const {
  std::vector<Array> outputs = results();
  for (auto [type, array] : llvm::zip_first(signature->arguments, arrays))
    if (isBuffer(type))
      outputs.push_back(array);
  return outputs;
}

llvm::Expected<Executable> Executable::load(const Image &image,
                                            Signature signature) {
  auto library = Library::load(image);
  if (!library)
    return library.takeError();
  Executable executable;
  executable.types = std::make_shared<Signature>(std::move(signature));
  executable.code = std::move(*library);
  executable.spares.resize(executable.types->results.size());
  std::ranges::generate(executable.spares,
                        [] { return std::make_shared<SpareMemory>(); });
  return executable;
}

llvm::Error Executable::begin(Call &call, ArrayRef<Array> arguments,
                              Shapes &shapes) const {
  if (llvm::Error error = checkArguments(*types, arguments))
    return error;
  call.library = code.get();
  call.signature = types.get();
  call.arrays.assign(arguments);
  for (auto [type, array] : llvm::zip_equal(types->arguments, arguments))
    appendSlots(type, array, call.slots);

  for (const ValueType &type : types->results)
    shapes.emplace_back(ArrayRef(type.shape));
  SmallVector<uint64_t, 8> query = call.slots;
  for (SmallVector<int64_t, 4> &shape : shapes)
    if (llvm::is_contained(shape, ValueType::dynamic))
      query.push_back(reinterpret_cast<uintptr_t>(shape.data()));
  if (query.size() > call.slots.size())
    if (llvm::Error error = code->shapes(query))
      return error;
  for (auto [number, shape] : llvm::enumerate(shapes))
    if (!shape.empty() && shape[0] == TW_LATE_EXTENT) {
      call.lateResults.push_back(number);
      llvm::fill(shape, 0);
    }
  return llvm::Error::success();
}

llvm::Expected<Call>
Executable::bind(ArrayRef<Array> arguments,
                 decltype(Array::allocate) allocate) const {
  Call call;
  Shapes shapes;
  if (llvm::Error error = begin(call, arguments, shapes))
    return error;
  call.allocate = allocate;
  for (auto [type, shape, spare] :
       llvm::zip_equal(types->results, shapes, spares)) {
    Element element = Element::named(type.element);
    auto result = allocate == Array::allocate ? spare->allocate(element, shape)
                                              : allocate(element, shape);
    if (!result)
      return result.takeError();
    call.slots.push_back(reinterpret_cast<uintptr_t>(result->data()));
    call.arrays.push_back(std::move(*result));
  }
  return call;
}

llvm::Expected<Call> Executable::bindTo(ArrayRef<Array> arguments,
                                        ArrayRef<Array> results) const {
  if (results.size() != types->results.size())
    return makeError("'" + printable(types->entry) + "' has " +
                     Twine(types->results.size()) + " results, not " +
                     Twine(results.size()));
  Call call;
  Shapes shapes;
  if (llvm::Error error = begin(call, arguments, shapes))
    return error;
  for (auto [number, shape, result] : llvm::enumerate(shapes, results)) {
    if (!llvm::is_contained(call.lateResults, number))
      if (llvm::Error error = checkRoom(*types, number, shape, result))
        return error;
    call.slots.push_back(reinterpret_cast<uintptr_t>(result.data()));
    call.arrays.push_back(result);
  }
  return call;
}

std::string outputName(const Signature &signature, size_t output) {
  size_t position = signature.results.size();
  for (auto [index, type] : llvm::enumerate(signature.arguments))
    if (isBuffer(type) && position++ == output)
      return "argument " + std::to_string(index);
  const std::string &name = signature.results[output].name;
  return name.empty() ? "result " + std::to_string(output)
                      : "output '" + printable(name) + "'";
}

std::vector<ValueType> outputTypes(const Signature &signature) {
  std::vector<ValueType> types = signature.results;
  llvm::copy_if(signature.arguments, std::back_inserter(types), isBuffer);
  return types;
}

} // namespace tw
