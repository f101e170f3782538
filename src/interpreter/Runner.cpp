#include "interpreter/Runner.h"
#include "interpreter/Format.h"
#include "mlir/IR/TypeUtilities.h"

namespace tw::interpreter {
namespace {

/// Wide floats may differ by a few roundings, and must be finite.
bool isClose(const Scalar &found, const Scalar &wanted, Format format) {
  if (found.origin || wanted.origin)
    throw Fault{"is verified", nullptr, std::max(found.origin, wanted.origin)};
  if (format.isComplex)
    return Format::toComplex(found) == Format::toComplex(wanted);
  if (!format.semantics)
    return found.bits == wanted.bits;
  double a = format.round(found.real()), b = format.round(wanted.real());
  if (format.width < 32)
    return a == b;
  return std::isfinite(a) && std::isfinite(b) &&
         std::abs(a - b) <= (format.width == 32 ? 1e-6 : 1e-12) * std::abs(b);
}

int64_t countMismatches(const View &found, const View &wanted, Format format) {
  if (found.sizes != wanted.sizes)
    return -1;
  int64_t count = 0;
  forEachPosition(found.sizes, [&](ArrayRef<int64_t> at) {
    count += !isClose(found.at(at), wanted.at(at), format);
  });
  return count;
}

/// Complex numbers and vectors are printed a real number at a time.
void printParts(Machine &machine, Value buffer) {
  Type element = getElementTypeOrSelf(buffer);
  auto vector = dyn_cast<VectorType>(element);
  const View &view = machine.get(buffer).view;
  std::vector<Scalar> parts;
  forEachPosition(view.sizes, [&](ArrayRef<int64_t> at) {
    Scalar value = view.at(at);
    if (vector) {
      View lanes = vectorIn(value, vector.getShape());
      forEachPosition(lanes.sizes, [&](ArrayRef<int64_t> lane) {
        parts.push_back(lanes.at(lane));
      });
      return;
    }
    Complex number = Format::toComplex(value);
    for (double part : {number.real(), number.imag()})
      parts.push_back(value.origin ? value : Scalar::ofReal(part));
  });
  machine.printed.emplace_back(
      View::generate(parts.size(),
                     [&](ArrayRef<int64_t> at) { return parts[at[0]]; }),
      vector ? vector.getElementType()
             : cast<ComplexType>(element).getElementType());
}

} // namespace

Data callRunner(Machine &machine, StringRef name, CallOpInterface op) {
  OperandRange arguments = op.getArgOperands();
  if (name.starts_with("print") && op->getNumResults() == 0) {
    if (arguments.size() != 1 || name.contains("Shape") || name == "printFlops")
      return {};
    if (name.starts_with("printMemref") &&
        isa<ComplexType, VectorType>(getElementTypeOrSelf(arguments[0])))
      printParts(machine, arguments[0]);
    else
      machine.print(arguments[0]);
    return {};
  }
  if (name.starts_with("verifyMemRef") && arguments.size() == 2 &&
      arguments[0].getType() == arguments[1].getType() &&
      isa<ShapedType>(arguments[0].getType()) && op->getNumResults() == 1)
    return {Scalar(countMismatches(machine.get(arguments[0]).view,
                                   machine.get(arguments[1]).view,
                                   Format::of(arguments[0].getType())))};
  if ((name == "rtclock" || name == "nanoTime") && op->getNumResults() == 1) {
    machine.hasReadClock = true;
    return Data(1);
  }
  fault("calls '" + name + "', which is not defined");
}

} // namespace tw::interpreter
