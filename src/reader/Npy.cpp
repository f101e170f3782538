#include "reader/Npy.h"
#include "support/Diagnostics.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

namespace tw {
namespace {

constexpr StringLiteral magic = "\x93NUMPY";

struct Header {
  Element element;
  bool bigEndian = false, columnMajor = false;
  SmallVector<int64_t> shape;
};

/// The Python dictionary that describes the array.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  llvm::Expected<Header> parse() {
    std::optional<StringRef> type;
    bool hasShape = false, hasOrder = false, valid = eat("{");
    while (valid && !eat("}")) {
      std::optional<StringRef> key = string();
      valid = key && eat(":");
      if (key == "descr" && eat("["))
        return makeError("it holds records, and only numbers are supported");
      if (key == "descr")
        valid &= (type = string()).has_value();
      else if (key == "fortran_order")
        valid &= hasOrder = (header.columnMajor = eat("True")) || eat("False");
      else
        valid &= hasShape = key == "shape" && shape();
      eat(",");
    }
    if (!valid || !type || !hasShape || !hasOrder)
      return makeError("its header is damaged");
    if (header.shape.size() > limits::rank)
      return makeError("its rank is over the limit of " + Twine(limits::rank));
    if (type->contains('O'))
      return makeError("it holds Python objects; save it with a numeric dtype");
    if (!element(*type))
      return makeError("its dtype '" + printable(type->take_front(20)) +
                       "' is not a supported boolean, integer or float");
    return header;
  }

private:
  bool eat(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  std::optional<StringRef> string() {
    StringRef quote = eat("'") ? "'" : eat("\"") ? "\"" : "";
    if (quote.empty() || !rest.contains(quote))
      return std::nullopt;
    StringRef contents;
    std::tie(contents, rest) = rest.split(quote);
    return contents;
  }

  bool shape() {
    header.shape.clear();
    if (!eat("("))
      return false;
    while (!eat(")")) {
      int64_t extent;
      if (rest.consumeInteger(10, extent) || extent < 0)
        return false;
      header.shape.push_back(extent);
      eat("L"); // Python 2 wrote long integers so.
      eat(",");
    }
    return true;
  }

  bool element(StringRef type) {
    using Kind = Element::Kind;
    header.bigEndian = type.starts_with(">");
    type = type.ltrim("<>|=");
    unsigned bytes;
    if (type.empty() || type.drop_front().getAsInteger(10, bytes) ||
        !llvm::is_contained({1u, 2u, 4u, 8u}, bytes))
      return false;
    auto is = [&](char letter, Kind kind) {
      header.element = {kind, bytes};
      return type[0] == letter;
    };
    // ml_dtypes saves bfloat16 as two opaque bytes.
    return is('i', Kind::Signed) || is('u', Kind::Unsigned) ||
           (is('f', Kind::Float) && bytes > 1) ||
           (is('b', Kind::Bool) && bytes == 1) ||
           (is('V', Kind::BFloat) && bytes == 2);
  }

  StringRef rest;
  Header header;
};

/// Fills `array` from `data`, whose first index varies fastest.
void copyColumnMajor(StringRef data, const Array &array) {
  ArrayRef<int64_t> shape = array.shape();
  int64_t bytes = array.element().bytes;
  for (int64_t index = 0; index < array.size(); ++index) {
    int64_t source = 0, rest = index;
    for (int64_t extent : llvm::reverse(shape)) {
      source = source * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(array.data() + index * bytes, data.data() + source * bytes,
                bytes);
  }
}

llvm::Expected<Array> parseArray(StringRef bytes) {
  if (bytes.starts_with("PK"))
    return makeError("it is a zip archive, as .npz and .pt files are; save one "
                     "array with numpy.save");
  if (bytes.empty())
    return makeError("it is empty");
  if (!bytes.consume_front(magic))
    return makeError("it does not start as a .npy file does");
  if (bytes.size() < 6)
    return makeError("it is cut off in its header");
  unsigned version = uint8_t(bytes[0]);
  if (version < 1 || version > 3)
    return makeError("its version, " + Twine(version) + ", is unknown");
  size_t length = version == 1
                      ? llvm::support::endian::read16le(bytes.data() + 2)
                      : llvm::support::endian::read32le(bytes.data() + 2);
  bytes = bytes.drop_front(version == 1 ? 4 : 6);
  if (bytes.size() < length)
    return makeError("it is cut off in its header");
  auto header = HeaderParser(bytes.take_front(length)).parse();
  if (!header)
    return header.takeError();

  StringRef data = bytes.drop_front(length);
  unsigned each = header->element.bytes;
  std::optional<int64_t> needed = checkedProduct(header->shape, each);
  if (!needed)
    return makeError("its shape " + formatShape(header->shape) + " overflows");
  if (data.size() != size_t(*needed))
    return makeError(
        Twine(data.size() < size_t(*needed) ? "it is cut off"
                                            : "it has more than one array") +
        ": its shape " + formatShape(header->shape) + " needs " +
        Twine(*needed) + " bytes, and it holds " + Twine(data.size()));

  auto array = Array::allocate(header->element, header->shape);
  if (!array)
    return array;
  if (header->columnMajor)
    copyColumnMajor(data, *array);
  else
    llvm::copy(data, array->data());
  if (header->bigEndian)
    for (int64_t at = 0; at < *needed; at += each)
      std::reverse(array->data() + at, array->data() + at + each);
  if (header->element.kind == Element::Kind::Bool)
    for (char &flag : MutableArrayRef(array->data(), *needed))
      flag = flag != 0;
  return array;
}

} // namespace

llvm::Expected<Array> parseNpy(StringRef bytes) {
  llvm::Expected<Array> array = parseArray(bytes);
  if (!array)
    return makeError("cannot read the array: " + toString(array.takeError()));
  return array;
}

std::string npyHeader(const Array &array) {
  Element element = array.element();
  char letter = element.kind == Element::Kind::Bool ? 'b' : element.name()[0];
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << "{'descr': '" << (element.bytes == 1 ? '|' : '<') << letter
         << element.bytes << "', 'fortran_order': False, 'shape': (";
  llvm::interleaveComma(array.shape(), stream);
  stream << (array.shape().size() == 1 ? ",), }" : "), }");

  constexpr size_t prefix = magic.size() + 4;
  text.resize(llvm::alignTo(prefix + text.size() + 1, 64) - prefix, ' ');
  text.back() = '\n';
  return magic.str() +
         std::string{1, 0, char(text.size()), char(text.size() >> 8)} + text;
}

llvm::Error writeNpy(OutputFiles &files, StringRef path, const Array &array) {
  llvm::Expected<Array> saved = array.element().kind == Element::Kind::BFloat
                                    ? convert(array, Element::named("f32"))
                                    : array;
  if (!saved)
    return saved.takeError();
  return files.add(path, {npyHeader(*saved), saved->bytes()});
}

} // namespace tw
