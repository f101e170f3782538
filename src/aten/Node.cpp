#include "aten/Node.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringSwitch.h"

namespace tw::aten {

using namespace ops;

Field Field::operator[](StringRef key) const {
  const llvm::json::Object *object = json ? json->getAsObject() : nullptr;
  return {*scope, object ? object->get(key) : nullptr};
}

Field Field::operator[](size_t position) const {
  const llvm::json::Array *array = json ? json->getAsArray() : nullptr;
  return {*scope,
          array && position < array->size() ? &(*array)[position] : nullptr};
}

std::vector<Field> Field::items() const {
  if (!*this)
    return {};
  refuseUnless(json->getAsArray(), "a list is missing");
  std::vector<Field> all;
  for (const Json &item : *json->getAsArray())
    all.emplace_back(*scope, &item);
  return all;
}

Tensor Field::tensor() const {
  if (!*this)
    return {};
  if (!isTensor())
    return scope->b.fromScalar(scalar());
  uint64_t number = (*this)["value"].integer();
  refuseUnless(number < scope->values.size(),
               "nothing defines the value " + Twine(number));
  return scope->b.refreshed(scope->values[number]);
}

Scalar Field::scalar() const {
  Builder &b = scope->b;
  refuseUnless(bool(*this), "a number is missing");
  if (std::optional<bool> truth = json->getAsBoolean())
    return b.truth(*truth);
  if (std::optional<int64_t> whole = json->getAsInteger())
    return b.integer(*whole);
  if (Field bits = (*this)["real"])
    return b.number(b.f64, std::bit_cast<double>(bits.integer()));
  if (Field name = (*this)["symbol"]) {
    refuseUnless(scope->symbols.contains(name.text()),
                 "nothing defines the symbol " + printable(name.text()));
    return scope->symbols.lookup(name.text());
  }
  Point operands;
  for (Field operand : (*this)["of"].items())
    operands.push_back(operand.scalar());
  if (Field target = (*this)["as"]; target && operands.size() == 1)
    return operands[0].to(target.type());
  return applyPointwise((*this)["apply"].text(), operands);
}

Index Field::index() const { return scope->b.indexOf(scalar()); }

Shape Field::indices() const {
  Shape all;
  for (Field item : items())
    all.push_back(item.index());
  return all;
}

int64_t Field::integer() const {
  std::optional<int64_t> known = json ? json->getAsInteger() : std::nullopt;
  if (!known)
    known = scalar().asInteger();
  refuseUnless(known.has_value(), "an integer argument must be a constant");
  return *known;
}

Integers Field::integers() const {
  return llvm::map_to_vector(items(),
                             [](Field item) { return item.integer(); });
}

double Field::real() const {
  std::optional<double> known = scalar().asReal();
  refuseUnless(known.has_value(), "a real argument must be a constant");
  return *known;
}

StringRef Field::text() const {
  std::optional<StringRef> text = json ? json->getAsString() : std::nullopt;
  refuseUnless(text.has_value(), "a name is missing");
  return *text;
}

Type Field::type() const {
  const Builder &b = scope->b;
  mlir::Builder types(b.location.getContext());
  Type type = llvm::StringSwitch<Type>(text())
                  .Case("bool", b.i1)
                  .Case("int8", b.i8)
                  .Case("int16", types.getI16Type())
                  .Case("int32", b.i32)
                  .Case("int64", b.i64)
                  .Case("uint8", b.u8)
                  .Case("uint16", types.getIntegerType(16, /*isSigned=*/false))
                  .Case("uint32", types.getIntegerType(32, /*isSigned=*/false))
                  .Case("uint64", b.u64)
                  .Case("float16", types.getF16Type())
                  .Case("bfloat16", types.getBF16Type())
                  .Case("float32", b.f32)
                  .Case("float64", b.f64)
                  .Default({});
  refuseUnless(bool(type),
               "the element type " + printable(text()) + " is not supported");
  return type;
}

Tensor Node::at(size_t position) const {
  Tensor tensor = arguments[position].tensor();
  refuseUnless(bool(tensor), "its argument " + Twine(position) + " is missing");
  return tensor;
}

} // namespace tw::aten
