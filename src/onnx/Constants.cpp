#include "onnx/Constants.h"
#include "operators/Module.h"
#include "operators/Movement.h"
#include "operators/Quantisation.h"
#include "support/Diagnostics.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include <filesystem>

namespace tw::onnx {
namespace {

using ops::refuse;
using ops::refuseUnless;
namespace fs = std::filesystem;

/// By ONNX's numbers. `kind` is MLIR's first letter, or 0 where unsupported.
constexpr struct {
  StringLiteral name;
  char kind;
} elementTypes[] = {
    {"undefined", 0},      {"float", 'f'},    {"uint8", 'u'},
    {"int8", 'i'},         {"uint16", 'u'},   {"int16", 'i'},
    {"int32", 'i'},        {"int64", 'i'},    {"string", 0},
    {"bool", '?'},         {"float16", 'f'},  {"double", 'f'},
    {"uint32", 'u'},       {"uint64", 'u'},   {"complex64", 0},
    {"complex128", 0},     {"bfloat16", 'b'}, {"float8e4m3fn", 0},
    {"float8e4m3fnuz", 0}, {"float8e5m2", 0}, {"float8e5m2fnuz", 0},
    {"uint4", 'u'},        {"int4", 'i'},     {"float4e2m1", 0},
    {"float8e8m0", 0},     {"uint2", 'u'},    {"int2", 'i'}};

std::string describe(const TensorMessage &tensor) {
  return tensor.name.empty() ? "a tensor"
                             : "the tensor '" + printable(tensor.name) + "'";
}

int64_t countOf(const TensorMessage &tensor, ArrayRef<int64_t> dims) {
  std::optional<int64_t> count = checkedProduct(dims);
  refuseUnless(count && *count <= limits::valueBytes,
               describe(tensor) + " has a negative extent, or is too large");
  return *count;
}

bool isInside(const fs::path &folder, const fs::path &path) {
  fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

} // namespace

Type elementType(MLIRContext &context, int64_t type) {
  if (uint64_t(type) >= std::size(elementTypes) || !elementTypes[type].kind)
    refuse("the element type " +
           (uint64_t(type) < std::size(elementTypes)
                ? elementTypes[type].name.str()
                : std::to_string(type)) +
           " is not supported");
  mlir::Builder types(&context);
  unsigned bits = bitsOfType(type);
  switch (elementTypes[type].kind) {
  case '?':
    return types.getI1Type();
  case 'b':
    return types.getBF16Type();
  case 'i':
    return types.getIntegerType(bits);
  case 'u':
    return types.getIntegerType(bits, /*isSigned=*/false);
  default:
    return bits == 16   ? types.getF16Type()
           : bits == 32 ? types.getF32Type()
                        : types.getF64Type();
  }
}

std::unique_ptr<llvm::MemoryBuffer>
mapExternalData(StringRef modelPath, const TensorMessage &tensor) {
  StringRef location = tensor.external.lookup("location");
  std::string subject =
      "the data of " + describe(tensor) + ", '" + printable(location) + "', ";
  std::error_code error;
  fs::path model = fs::absolute(modelPath.str(), error);
  refuseUnless(fs::is_regular_file(model, error),
               subject +
                   "lies beside the model, so give the model by its path");
  fs::path folder = fs::canonical(model.parent_path(), error);
  fs::path named = (folder / location.str()).lexically_normal();
  constexpr StringLiteral outside = "is outside the model's folder";
  refuseUnless(!location.contains('\0') && !location.starts_with("/") &&
                   isInside(folder, named),
               subject + outside);
  fs::path real = fs::canonical(named, error);
  refuseUnless(!error, subject + "cannot be read: " + error.message());
  // In a download cache, the model and its data are both links into one store.
  refuseUnless(isInside(folder, real) ||
                   isInside(fs::canonical(model, error).parent_path(), real),
               subject + outside);
  refuseUnless(fs::is_regular_file(real, error), subject + "is not a file");
  auto mapped = llvm::MemoryBuffer::getFile(real.string(), /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  refuseUnless(bool(mapped),
               subject + "cannot be read: " + mapped.getError().message());
  return std::move(*mapped);
}

Constants::Bytes Constants::bytesOf(const TensorMessage &tensor) {
  int64_t needed = llvm::divideCeil(
      countOf(tensor, tensor.dims) * bitsOfType(tensor.type), 8);
  Bytes bytes{tensor.raw, file};
  if (tensor.decoded)
    bytes.owner = tensor.decoded;
  if (tensor.isExternal) {
    std::shared_ptr<llvm::MemoryBuffer> &mapped =
        externalFiles[tensor.external.lookup("location")];
    if (!mapped)
      mapped = mapExternalData(file->getBufferIdentifier(), tensor);
    auto number = [&](StringRef key, uint64_t value) {
      refuseUnless(!tensor.external.contains(key) ||
                       llvm::to_integer(tensor.external.lookup(key), value, 10),
                   "the " + key + " of " + describe(tensor) + " is no number");
      return value;
    };
    uint64_t length = number("length", 0);
    bytes = {mapped->getBuffer().substr(number("offset", 0),
                                        length ? length : needed),
             mapped};
  }
  refuseUnless(int64_t(bytes.data.size()) == needed,
               describe(tensor) + " has " + Twine(bytes.data.size()) +
                   " bytes, but its shape and type need " + Twine(needed));
  return bytes;
}

Constants::Bytes Constants::densified(const TensorMessage &tensor) {
  constexpr int64_t int64Type = 7;
  int64_t each = bitsOfType(tensor.type) / 8,
          total = countOf(tensor, tensor.whole),
          count = countOf(tensor, tensor.dims);
  const TensorMessage &indices = *tensor.sparseIndices;
  ArrayRef<int64_t> axes =
      indices.dims.size() == 2 ? ArrayRef(tensor.whole) : ArrayRef(total);
  refuseUnless(each && indices.type == int64Type &&
                   countOf(indices, indices.dims) ==
                       count * int64_t(axes.size()),
               "the indices of " + describe(tensor) + " do not fit its values");
  refuseUnless(total * each <= limits::memoryBytes() / 4,
               describe(tensor) + " takes over a quarter of memory");
  Bytes values = bytesOf(tensor), places = bytesOf(indices);
  auto dense = std::make_shared<std::string>(total * each, '\0');
  const char *next = places.data.data();
  for (int64_t number = 0; number < count; ++number) {
    int64_t position = 0;
    for (int64_t extent : axes) {
      uint64_t coordinate = llvm::support::endian::read64le(next);
      refuseUnless(coordinate < uint64_t(extent),
                   "an index of " + describe(tensor) + " is out of range");
      position = position * extent + coordinate;
      next += sizeof coordinate;
    }
    dense->replace(position * each, each,
                   values.data.substr(number * each, each));
  }
  return {*dense, dense};
}

ops::Tensor Constants::load(const TensorMessage &tensor) {
  Type element = elementType(*b.location.getContext(), tensor.type);
  ArrayRef<int64_t> dims = tensor.sparseIndices ? tensor.whole : tensor.dims;
  ops::Shape shape(dims.begin(), dims.end());
  int64_t count = countOf(tensor, dims);
  bool isPacked = bitsOfType(tensor.type) < 8;
  ElementsAttr elements = loaded.lookup(&tensor);
  if (!elements) {
    Bytes bytes = tensor.sparseIndices ? densified(tensor) : bytesOf(tensor);
    if (count == 0)
      return b.fromScalars(element, shape, {});
    elements =
        ops::borrowElements(isPacked ? b.typeOf(b.u8, Index(bytes.data.size()))
                                     : b.typeOf(element, shape),
                            bytes.data, bytes.owner, loaded.size());
    loaded[&tensor] = elements;
  }
  if (!isPacked)
    return b.constant(element, elements);
  ops::Tensor fields = unpackBits(b, b.constant(b.u8, elements), element);
  return reshape(b, slice(b, fields, 0, 0, count), shape);
}

} // namespace tw::onnx
