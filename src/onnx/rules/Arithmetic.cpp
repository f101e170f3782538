// Operators that work an element at a time.
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Reductions.h"
#include "support/Diagnostics.h"

namespace tw::onnx {
namespace {

using namespace ops;

struct Activation {
  StringLiteral name;
  /// The defaults of the parameters that it has.
  std::optional<double> alpha, beta;
  Scalar (*apply)(Scalar x, double alpha, double beta);
};

Scalar exponentialUnit(Scalar x, double alpha, double width) {
  return select(x < 0, alpha * callMath("math.expm1", x / width), x);
}

const Activation activations[] = {
    {"Affine", 1, 0, [](Scalar x, double p, double q) { return p * x + q; }},
    {"Celu",
     1,
     {},
     [](Scalar x, double p, double) { return exponentialUnit(x, p, p); }},
    {"Elu",
     1,
     {},
     [](Scalar x, double p, double) { return exponentialUnit(x, p, 1); }},
    {"HardSigmoid", 0.2f, 0.5,
     [](Scalar x, double p, double q) { return clamp(p * x + q, 0, 1); }},
    {"HardSwish",
     {},
     {},
     [](Scalar x, double, double) {
       return x * clamp(x * (1.0 / 6) + 0.5, 0, 1);
     }},
    {"LeakyRelu",
     0.01f,
     {},
     [](Scalar x, double p, double) { return leakyRelu(x, p); }},
    {"Mish", {}, {}, [](Scalar x, double, double) { return mish(x); }},
    {"Relu", {}, {}, [](Scalar x, double, double) { return max(x, 0); }},
    {"ScaledTanh", 1, 1,
     [](Scalar x, double p, double q) { return p * tanh(q * x); }},
    {"Sigmoid", {}, {}, [](Scalar x, double, double) { return sigmoid(x); }},
    {"Softplus", {}, {}, [](Scalar x, double, double) { return softplus(x); }},
    {"Softsign",
     {},
     {},
     [](Scalar x, double, double) { return x / (1 + abs(x)); }},
    {"Swish",
     1,
     {},
     [](Scalar x, double p, double) { return x * sigmoid(p * x); }},
    {"Tanh", {}, {}, [](Scalar x, double, double) { return tanh(x); }},
    {"ThresholdedRelu",
     1,
     {},
     [](Scalar x, double p, double) { return select(x > p, x, 0); }},
};

Tensor activate(Node &n) {
  std::vector<double> alpha(n.has("alpha"), n.real("alpha", 0)),
      beta(n.has("beta"), n.real("beta", 0));
  ArrayRef<double> alphas = alpha, betas = beta;
  return mapWide(n.b, n[0], activationNamed(n.message.op, alphas, betas));
}

/// For operators that the `math` dialect has under the same name.
Tensor mathFunction(Node &n) {
  std::string name = "math." + n.message.op.lower();
  return mapWide(n.b, n[0], [&](Scalar x) { return callMath(name, x); });
}

Tensor unary(Node &n, function_ref<Scalar(Scalar)> function) {
  return map(n.b, n[0], function);
}

Tensor binary(Node &n, function_ref<Scalar(Scalar, Scalar)> function) {
  return map(n.b, n[0], n[1], function);
}

Tensor combineInputs(Node &n, Reduction kind) {
  Tensor result = n[0];
  for (const Tensor &next : n.from(1))
    result = map(n.b, result, next,
                 [&](Scalar x, Scalar y) { return combine(kind, x, y); });
  return result;
}

Scalar checkedDivisor(Scalar y) {
  if (y.type.isInteger())
    y.builder->check(!equal(y, 0), "integer division by zero");
  return y;
}

Tensor modulo(Node &n) {
  bool truncates = n.flag("fmod");
  return binary(n, [&](Scalar x, Scalar y) {
    if (truncates)
      return (x.wide() % checkedDivisor(y).wide()).to(x.type);
    Scalar rest = floorMod(x.wide(), checkedDivisor(y).wide()).to(x.type);
    if (x.type.isInteger())
      return rest;
    return select(equal(rest, 0), select(y < 0, x.like(-0.0), 0), rest);
  });
}

Tensor raiseToPower(Node &n) {
  return binary(n, [&](Scalar x, Scalar y) {
    if (y.asReal() == 2)
      return x * x;
    Type common = !x.type.isInteger()  ? widened(x.type)
                  : y.type.isInteger() ? n.b.i64
                                       : n.b.f64;
    return power(x.to(common), y.to(common)).to(x.type);
  });
}

Tensor shiftBits(Node &n) {
  bool isLeft = n.choice("direction", {"", "LEFT", "RIGHT"}) == 1;
  return binary(n, [&](Scalar x, Scalar y) {
    int width = x.type.getIntOrFloatBitWidth();
    Scalar fits = (y >= 0) & (y < width), amount = select(fits, y, width - 1);
    if (!isLeft && !x.type.isUnsignedInteger())
      return x >> amount;
    return select(fits, isLeft ? x << amount : x >> amount, 0);
  });
}

Tensor clip(Node &n) {
  auto bound = [&](StringRef name, size_t input) -> std::optional<Scalar> {
    if (n.has(name))
      return n.b.number(n[0].element, n.real(name));
    return n.optional(input) ? std::optional(n.scalar(input)) : std::nullopt;
  };
  std::optional<Scalar> low = bound("min", 1), high = bound("max", 2);
  return unary(n, [&](Scalar x) {
    x = low ? max(x, *low) : x;
    return high ? min(x, *high) : x;
  });
}

Tensor shrink(Node &n) {
  double bias = n.real("bias", 0), limit = n.real("lambd", 0.5);
  return unary(n, [&](Scalar given) {
    Scalar x = given.type.isInteger() ? given.to(n.b.f64) : given.wide();
    return select(x < -limit, x + bias, select(x > limit, x - bias, 0))
        .to(given.type);
  });
}

Tensor isInfinite(Node &n) {
  Scalar positive = n.b.truth(n.flag("detect_positive", true)),
         negative = n.b.truth(n.flag("detect_negative", true));
  return unary(n, [&](Scalar x) {
    return (equal(x, INFINITY) & positive) | (equal(x, -INFINITY) & negative);
  });
}

Tensor gated(Node &n, function_ref<Scalar(Scalar)> gate) {
  n.b.requireShape(n[1], n[0].shape, "its second input");
  return binary(n, [&](Scalar x, Scalar y) {
    return (gate(x.wide()) * y.wide()).to(x.type);
  });
}

bool usesTanh(const Node &n) {
  return n.choice("approximate", {"none", "tanh"});
}

Tensor gaussianUnit(Node &n, bool byTanh) {
  return mapWide(n.b, add(n.b, n[0], n.optional(1)),
                 [&](Scalar x) { return gelu(x, byTanh); });
}

Tensor conjunction(Node &n) {
  return binary(n, [](Scalar x, Scalar y) { return x & y; });
}
Tensor disjunction(Node &n) {
  return binary(n, [](Scalar x, Scalar y) { return x | y; });
}
Tensor exclusiveOr(Node &n) {
  return binary(n, [](Scalar x, Scalar y) { return x ^ y; });
}

const Rule arithmeticTable[] = {
    {"Abs", 1, "",
     [](Node &n) { return unary(n, [](Scalar x) { return abs(x); }); }},
    {"Acos", 1, "", mathFunction},
    {"Acosh", 1, "", mathFunction},
    {"Add", 2, "", [](Node &n) { return add(n.b, n[0], n[1]); }},
    {"Affine", 1, "alpha beta", activate},
    {"And", 2, "", conjunction},
    {"Asin", 1, "", mathFunction},
    {"Asinh", 1, "", mathFunction},
    {"Atan", 1, "", mathFunction},
    {"Atanh", 1, "", mathFunction},
    {"BitCast", 1, "to",
     [](Node &n) {
       return unary(n, [&](Scalar x) {
         Type to = n.type("to");
         auto stored = [&](Type type) { return isBool(type) ? n.b.u8 : type; };
         return x.to(stored(x.type)).bitsAs(stored(to)).to(to);
       });
     }},
    {"BitShift", 2, "direction", shiftBits},
    {"BitwiseAnd", 2, "", conjunction},
    {"BitwiseNot", 1, "",
     [](Node &n) { return unary(n, [](Scalar x) { return x ^ -1; }); }},
    {"BitwiseOr", 2, "", disjunction},
    {"BitwiseXor", 2, "", exclusiveOr},
    {"Cast", 1, "to saturate round_mode",
     [](Node &n) { return convert(n.b, n[0], n.type("to")); }},
    {"CastLike", 2, "saturate round_mode",
     [](Node &n) { return convert(n.b, n[0], n[1].element); }},
    {"Ceil", 1, "",
     [](Node &n) { return unary(n, [](Scalar x) { return ceil(x); }); }},
    {"Celu", 1, "alpha", activate},
    {"Clip", 3, "min max", clip},
    {"Cos", 1, "", mathFunction},
    {"Cosh", 1, "", mathFunction},
    {"Div", 2, "",
     [](Node &n) {
       return binary(n,
                     [](Scalar x, Scalar y) { return x / checkedDivisor(y); });
     }},
    {"Elu", 1, "alpha", activate},
    {"Equal", 2, "",
     [](Node &n) {
       return binary(n, [](Scalar x, Scalar y) { return equal(x, y); });
     }},
    {"Erf", 1, "", mathFunction},
    {"Exp", 1, "", mathFunction},
    {"Expm1", 1, "", mathFunction},
    {"Floor", 1, "",
     [](Node &n) { return unary(n, [](Scalar x) { return floor(x); }); }},
    {"GeGLU", 2, "approximate",
     [](Node &n) {
       return gated(n, [&](Scalar x) { return gelu(x, usesTanh(n)); });
     }},
    {"Gelu", 1, "approximate",
     [](Node &n) { return gaussianUnit(n, usesTanh(n)); }},
    {"Greater", 2, "", [](Node &n) { return binary(n, std::greater()); }},
    {"GreaterOrEqual", 2, "",
     [](Node &n) { return binary(n, std::greater_equal()); }},
    {"HardSigmoid", 1, "alpha beta", activate},
    {"HardSwish", 1, "", activate},
    {"IsInf", 1, "detect_negative detect_positive", isInfinite},
    {"IsNaN", 1, "", [](Node &n) { return unary(n, isNan); }},
    {"LeakyRelu", 1, "alpha", activate},
    {"Less", 2, "", [](Node &n) { return binary(n, std::less()); }},
    {"LessOrEqual", 2, "",
     [](Node &n) { return binary(n, std::less_equal()); }},
    {"Log", 1, "", mathFunction},
    {"Log1p", 1, "", mathFunction},
    {"Max", anyNumber, "",
     [](Node &n) { return combineInputs(n, Reduction::Max); }},
    {"Mean", anyNumber, "",
     [](Node &n) {
       return mapWide(n.b, combineInputs(n, Reduction::Sum),
                      [&](Scalar x) { return x / n.inputs.size(); });
     }},
    {"Min", anyNumber, "",
     [](Node &n) { return combineInputs(n, Reduction::Min); }},
    {"Mish", 1, "", activate},
    {"Mod", 2, "fmod", modulo},
    {"Mul", 2, "", [](Node &n) { return binary(n, std::multiplies()); }},
    {"Neg", 1, "", [](Node &n) { return unary(n, std::negate()); }},
    {"Not", 1, "", [](Node &n) { return unary(n, std::logical_not()); }},
    {"Or", 2, "", disjunction},
    {"PRelu", 2, "", [](Node &n) { return binary(n, leakyRelu); }},
    {"Pow", 2, "", raiseToPower},
    {"Reciprocal", 1, "",
     [](Node &n) { return unary(n, [](Scalar x) { return 1 / x; }); }},
    {"Relu", 1, "", activate},
    {"Round", 1, "", [](Node &n) { return mapWide(n.b, n[0], roundEven); }},
    {"ScaledTanh", 1, "alpha beta", activate},
    {"Selu", 1, "alpha gamma",
     [](Node &n) {
       return mapWide(n.b, n[0], [&](Scalar x) {
         return n.real("gamma", 1.0507009873554805) *
                exponentialUnit(x, n.real("alpha", 1.6732632423543772), 1);
       });
     }},
    {"Shrink", 1, "bias lambd", shrink},
    {"Sigmoid", 1, "", activate},
    {"Sign", 1, "",
     [](Node &n) {
       return unary(
           n, [](Scalar x) { return select(x > 0, 1, select(x < 0, -1, x)); });
     }},
    {"Sin", 1, "", mathFunction},
    {"Sinh", 1, "", mathFunction},
    {"Softplus", 1, "", activate},
    {"Softsign", 1, "", activate},
    {"Sqrt", 1, "", mathFunction},
    {"Sub", 2, "", [](Node &n) { return binary(n, std::minus()); }},
    {"Sum", anyNumber, "",
     [](Node &n) { return combineInputs(n, Reduction::Sum); }},
    {"SwiGLU", 2, "alpha",
     [](Node &n) {
       return gated(
           n, [&](Scalar x) { return x * sigmoid(n.real("alpha", 1) * x); });
     }},
    {"Swish", 1, "alpha", activate},
    {"Tan", 1, "", mathFunction},
    {"Tanh", 1, "", mathFunction},
    {"ThresholdedRelu", 1, "alpha", activate},
    {"Where", 3, "",
     [](Node &n) {
       return mapAll(n.b, {n[0], n[1], n[2]},
                     [](At x) { return select(x[0], x[1], x[2]); });
     }},
    {"Xor", 2, "", exclusiveOr},
    {"ai.onnx.ml::Binarizer", 1, "threshold",
     [](Node &n) {
       return unary(n, [&](Scalar x) {
         return (x.to(n.b.f64) > n.real("threshold", 0)).to(x.type);
       });
     }},
    {"com.microsoft::BiasGelu", 2, "",
     [](Node &n) { return gaussianUnit(n, false); }},
    {"com.microsoft::FastGelu", 2, "",
     [](Node &n) { return gaussianUnit(n, true); }},
    {"com.microsoft::Gelu", 1, "",
     [](Node &n) { return gaussianUnit(n, false); }},
    {"com.microsoft::QuickGelu", 1, "alpha",
     [](Node &n) {
       return mapWide(n.b, n[0], [&](Scalar x) {
         return x * sigmoid(n.real("alpha", 1.702) * x);
       });
     }},
};

} // namespace

std::function<Scalar(Scalar)> activationNamed(StringRef name,
                                              ArrayRef<double> &alphas,
                                              ArrayRef<double> &betas) {
  auto take = [](std::optional<double> usual, ArrayRef<double> &given) {
    return usual && !given.empty() ? given.consume_front() : usual.value_or(0);
  };
  for (const Activation &activation : activations)
    if (activation.name.equals_insensitive(name))
      return [apply = activation.apply, alpha = take(activation.alpha, alphas),
              beta = take(activation.beta, betas)](Scalar x) {
        return apply(x, alpha, beta);
      };
  refuse("the activation '" + printable(name) + "' is not supported");
}

ArrayRef<Rule> arithmeticRules() { return arithmeticTable; }

} // namespace tw::onnx
