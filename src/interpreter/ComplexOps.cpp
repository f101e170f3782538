// Arithmetic on complex numbers.
#include "interpreter/OpTable.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

namespace tw::interpreter {
namespace {

using Op = OpTable::Op;
using In = OpTable::In;

Scalar resultOf(Op op, Complex value) { return op.rounding.fromComplex(value); }
Scalar resultOf(Op op, double value) {
  return Scalar::ofReal(op.rounding.round(value));
}
Scalar resultOf(Op, bool value) { return Scalar::ofFlag(value); }

template <typename Kind, typename Function> void add(OpTable &table, Function) {
  table.general<Kind>([](Op op, In a, In b) {
    if constexpr (std::is_invocable_v<Function, Complex>)
      return resultOf(op, Function()(Format::toComplex(a)));
    else
      return resultOf(op,
                      Function()(Format::toComplex(a), Format::toComplex(b)));
  });
}

Complex power(Complex base, Complex exponent) {
  return exponent == 0.0 ? 1 : std::pow(base, exponent);
}

/// Exact for small arguments too.
Complex expMinusOne(Complex z) {
  double half = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half * half,
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex logOfOnePlus(Complex z) {
  if (std::abs(z) > 0.5)
    return std::log(1.0 + z);
  return {std::log1p(2 * z.real() + std::norm(z)) / 2, std::arg(1.0 + z)};
}

} // namespace

void addComplexOps(OpTable &table) {
  using namespace complex;
  table.general<CreateOp>([](Op op, In real, In imaginary) {
    return resultOf(op, Complex(real.real(), imaginary.real()));
  });
  add<ReOp>(table, [](Complex z) { return z.real(); });
  add<ImOp>(table, [](Complex z) { return z.imag(); });
  add<AbsOp>(table, [](Complex z) { return std::abs(z); });
  add<AngleOp>(table, [](Complex z) { return std::arg(z); });
  add<EqualOp>(table, std::equal_to<Complex>());
  add<NotEqualOp>(table, std::not_equal_to<Complex>());
  add<AddOp>(table, std::plus<Complex>());
  add<SubOp>(table, std::minus<Complex>());
  add<MulOp>(table, std::multiplies<Complex>());
  add<DivOp>(table, std::divides<Complex>());
  add<NegOp>(table, std::negate<Complex>());
  add<ConjOp>(table, [](Complex z) { return std::conj(z); });
  add<SignOp>(table, [](Complex z) { return z == 0.0 ? z : z / std::abs(z); });
  add<SqrtOp>(table, [](Complex z) { return std::sqrt(z); });
  add<RsqrtOp>(table, [](Complex z) { return 1.0 / std::sqrt(z); });
  add<ExpOp>(table, [](Complex z) { return std::exp(z); });
  add<Expm1Op>(table, [](Complex z) { return expMinusOne(z); });
  add<LogOp>(table, [](Complex z) { return std::log(z); });
  add<Log1pOp>(table, [](Complex z) { return logOfOnePlus(z); });
  add<SinOp>(table, [](Complex z) { return std::sin(z); });
  add<CosOp>(table, [](Complex z) { return std::cos(z); });
  add<TanOp>(table, [](Complex z) { return std::tan(z); });
  add<TanhOp>(table, [](Complex z) { return std::tanh(z); });
  add<PowOp>(table, [](Complex z, Complex w) { return power(z, w); });
  add<Atan2Op>(table, [](Complex y, Complex x) {
    constexpr Complex i(0, 1);
    return -i * std::log((x + i * y) / std::sqrt(x * x + y * y));
  });
  table.general<PowiOp>([](Op op, In base, In exponent) {
    return resultOf(op,
                    power(Format::toComplex(base), Format::toReal(exponent)));
  });
}

} // namespace tw::interpreter
