// Quantised operators, ONNX's own and those that ONNX Runtime's tools write.
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Indexing.h"
#include "operators/Movement.h"
#include "operators/Quantisation.h"
#include "operators/Reductions.h"

namespace tw::onnx {
namespace {

using namespace ops;

Quantisation byAttributes(const Node &n) {
  return {n[1], n.optional(2), n.integer("axis", 1),
          n.integer("block_size", 0)};
}

Tensor quantiseLinearly(Node &n) {
  Type element = n.optional(2) ? n[2].element : n.type("output_dtype", n.b.u8);
  return quantise(n.b, n[0], byAttributes(n), element);
}

Tensor dequantiseLinearly(Node &n) {
  return dequantise(n.b, n[0], byAttributes(n),
                    n.type("output_dtype", n[1].element));
}

Tensor quantiseDynamically(Node &n) {
  Quantisation by = quantisationOfRange(n.b, n[0]);
  return n.giveAll({quantise(n.b, n[0], by, n.b.u8), by.scale, by.zero});
}

/// A vector that belongs to a left factor has an entry for each row.
Tensor perRow(Builder &b, const Tensor &x) {
  if (!x || x.rank() != 1)
    return x;
  return x.size() == 1 ? reshape(b, x, {}) : unsqueeze(b, x, 1);
}

Tensor perColumn(Builder &b, const Tensor &x) {
  return x && x.size() == 1 ? reshape(b, x, {}) : x;
}

Tensor integerProduct(Builder &b, Factor left, Factor right) {
  return matmul(b, {left.values, perRow(b, left.zero)},
                {right.values, perColumn(b, right.zero)});
}

/// `sums * left * right` as the integers of the scale and zero point that are
/// the inputs from `first` on.
Tensor requantise(Node &n, const Tensor &sums, const Tensor &left,
                  const Tensor &right, size_t first) {
  Builder &b = n.b;
  Tensor factor = mapAll(b, {left, right, perRow(b, n[first])}, [&](At v) {
    return v[0].to(b.f32) * v[1].to(b.f32) / v[2].to(b.f32);
  });
  return mapAll(b, {sums, factor, perRow(b, n[first + 1])}, [&](At v) {
    return quantise(v[0].to(b.f32) * v[1], v[2].to(b.f32), v[2].type);
  });
}

Tensor quantisedMatmul(Node &n) {
  Builder &b = n.b;
  return requantise(n, integerProduct(b, {n[0], n[2]}, {n[3], n[5]}),
                    perRow(b, n[1]), perColumn(b, n[4]), 6);
}

Tensor quantisedConvolution(Node &n) {
  Builder &b = n.b;
  bool channelsLast = n.flag("channels_last");
  Tensor image = channelsLast ? moveAxis(b, n[0], -1, 1) : n[0];
  Tensor sums = convolutionOf(n, {image, n[2]}, {n[3], n[5]}, n.optional(8));
  Tensor result = requantise(n, sums, reshape(b, n[1], {}),
                             alongAxis(b, n[4], 1, sums.rank()), 6);
  return channelsLast ? moveAxis(b, result, 1, -1) : result;
}

Tensor quantisedGemm(Node &n) {
  Builder &b = n.b;
  Factor left(turnedIf(n, "transA", n[0]), n[2]),
      right(turnedIf(n, "transB", n[3]), n[5]);
  Tensor sums = add(b, integerProduct(b, left, right), n.optional(6));
  Tensor scale =
      map(b, perRow(b, n[1]), [&](Scalar x) { return x * n.real("alpha", 1); });
  return n.optional(7) ? requantise(n, sums, scale, perColumn(b, n[4]), 7)
                       : timesScales(b, sums, scale, perColumn(b, n[4]));
}

Tensor integerMatmulToFloat(Node &n) {
  Builder &b = n.b;
  Tensor sums = integerProduct(b, {n[0], n.optional(4)}, {n[1], n.optional(5)});
  Tensor result = timesScales(b, sums, perRow(b, n[2]), perColumn(b, n[3]));
  return add(b, convert(b, result, n[2].element), n.optional(6));
}

Tensor dynamicallyQuantisedMatmul(Node &n) {
  return add(n.b, matmulDynamically(n.b, n[0], {n[1], n.optional(3)}, n[2]),
             n.optional(4));
}

// ONNX Runtime's QLinear operators take each tensor with its scale and zero
// point, and compute as their float namesakes do.

Tensor realInput(const Node &n, size_t first) {
  return dequantise(n.b, n[first], {n[first + 1], n.optional(first + 2)},
                    n.b.f32);
}

Tensor quantisedOutput(const Node &n, const Tensor &x, size_t first,
                       Type element) {
  return quantise(n.b, x, {n[first], n.optional(first + 1)}, element);
}

Tensor viaFloats(Node &n, function_ref<Tensor(const Tensor &)> function) {
  Tensor x = realInput(n, 0);
  bool channelsLast = n.flag("channels_last");
  x = function(channelsLast ? moveAxis(n.b, x, -1, 1) : x);
  return quantisedOutput(n, channelsLast ? moveAxis(n.b, x, 1, -1) : x, 3,
                         n[0].element);
}

template <Reduction Kind> Tensor quantisedBinary(Node &n) {
  Tensor left = realInput(n, 0);
  Tensor result = map(n.b, left, realInput(n, 3),
                      [](Scalar x, Scalar y) { return combine(Kind, x, y); });
  return quantisedOutput(n, result, 6, n[0].element);
}

Tensor quantisedConcat(Node &n) {
  Tensors parts;
  for (size_t first = 2; first < n.inputs.size(); first += 3)
    parts.push_back(realInput(n, first));
  return quantisedOutput(n, concat(n.b, parts, n.integer("axis")), 0,
                         n[1].element);
}

Tensor quantisedSoftmax(Node &n) {
  return viaFloats(n, [&](const Tensor &x) {
    int64_t axis = x.axis(n.integer("axis", -1));
    if (n.integer("opset") >= 13)
      return softmax(n.b, x, axis);
    Shape rows =
        joined(x.shape.take_front(axis), product(x.shape.drop_front(axis)));
    return reshape(n.b, softmax(n.b, reshape(n.b, x, rows), axis), x.shape);
  });
}

Tensor quantisedWhere(Node &n) {
  Tensor chosen = mapAll(n.b, {n[0], realInput(n, 1), realInput(n, 4)},
                         [](At v) { return select(v[0], v[1], v[2]); });
  return quantisedOutput(n, chosen, 7, n[1].element);
}

Type fieldType(const Node &n) {
  int64_t bits = n.integer("bits", 4);
  refuseUnless(bits == 2 || bits == 4 || bits == 8,
               "its bits must be 2, 4 or 8");
  return IntegerType::get(n.b.location.getContext(), bits,
                          IntegerType::Unsigned);
}

/// The middle of the range, which stands for zero where nothing else is said.
Scalar middleOf(Builder &b, Type field) {
  return b.whole(field, 1 << (field.getIntOrFloatBitWidth() - 1));
}

Tensor matmulByBlocks(Node &n) {
  Builder &b = n.b;
  Type field = fieldType(n), real = n[0].element;
  int64_t depth = n.integer("K"), columns = n.integer("N"),
          block = n.integer("block_size");
  refuseUnless(depth >= 1 && columns >= 1 && block >= 1,
               "its sizes must be positive");
  refuseUnless(!n.optional(4), "reordered groups are not supported");
  Index blocks = ceilDiv(depth, block);
  auto inRows = [&](const Tensor &x) {
    return reshape(b, x, {columns, floorDiv(x.size(), columns)});
  };
  Tensor levels =
      reshape(b, unpackBits(b, inRows(n[1]), field), {columns, blocks, block});
  Tensor zeros = b.fromScalar(middleOf(b, field));
  if (n.optional(3)) {
    zeros = inRows(n[3]);
    if (zeros.element.isInteger())
      zeros =
          padTo(b, unpackBits(b, zeros, field), 1, blocks, b.whole(field, 0));
    zeros = reshape(b, zeros, {columns, blocks, 1});
  }
  Tensor weights = mapAll(
      b, {levels, zeros, reshape(b, n[2], {columns, blocks, 1})}, [&](At v) {
        return ((v[0].to(b.f32) - v[1].to(b.f32)) * v[2].to(b.f32)).to(real);
      });
  weights = slice(b, inRows(weights), 1, 0, depth);
  return add(b, matmul(b, n[0], transpose(b, weights, {1, 0})), n.optional(5));
}

Tensor gatherFromBlocks(Node &n) {
  Builder &b = n.b;
  Tensor levels = n[0], scales = n[2], zeros = n.optional(3);
  int64_t axis = levels.axis(n.integer("gather_axis", 0));
  Quantisation by{scales, zeros, levels.axis(n.integer("quantize_axis", 1)),
                  n.integer("block_size", 128)};
  if (levels.element == b.u8) {
    Type field = fieldType(n);
    levels = unpackBits(b, levels, field);
    by.zero = zeros ? padTo(b, unpackBits(b, zeros, field), -1,
                            scales.extent(-1), b.whole(field, 0))
                    : b.fromScalar(middleOf(b, field));
  }
  if (axis == by.axis)
    return gather(b, dequantise(b, levels, by, scales.element), n[1], axis);
  // Only the rows that are wanted are widened.
  for (Tensor *x : {&levels, &by.scale, &by.zero})
    if (*x && x->rank())
      *x = gather(b, *x, n[1], axis);
  by.axis += by.axis > axis ? n[1].rank() - 1 : 0;
  return dequantise(b, levels, by, scales.element);
}

constexpr StringLiteral ofConvolutions =
    "auto_pad dilations group kernel_shape pads strides";

const Rule quantisedTable[] = {
    {"ConvInteger", 4, ofConvolutions,
     [](Node &n) {
       return convolutionOf(n, {n[0], n.optional(2)}, {n[1], n.optional(3)},
                            {});
     }},
    {"DequantizeLinear", 3, "axis block_size output_dtype", dequantiseLinearly},
    {"DynamicQuantizeLinear", 1, "", quantiseDynamically},
    {"MatMulInteger", 4, "",
     [](Node &n) {
       return integerProduct(n.b, {n[0], n.optional(2)}, {n[1], n.optional(3)});
     }},
    {"QLinearConv", 9, ofConvolutions, quantisedConvolution},
    {"QLinearMatMul", 8, "", quantisedMatmul},
    {"QuantizeLinear", 3, "axis block_size output_dtype precision saturate",
     quantiseLinearly},
    {"com.microsoft::DequantizeLinear", 3, "axis", dequantiseLinearly},
    {"com.microsoft::DynamicQuantizeMatMul", 5, "", dynamicallyQuantisedMatmul},
    {"com.microsoft::GatherBlockQuantized", 4,
     "bits block_size gather_axis quantize_axis", gatherFromBlocks},
    {"com.microsoft::MatMulIntegerToFloat", 7, "", integerMatmulToFloat},
    {"com.microsoft::MatMulNBits", 6,
     "K N accuracy_level bits block_size weight_prepacked=0", matmulByBlocks},
    {"com.microsoft::QGemm", 9, "alpha transA transB", quantisedGemm},
    {"com.microsoft::QLinearAdd", 8, "", quantisedBinary<Reduction::Sum>},
    {"com.microsoft::QLinearAveragePool", 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads "
     "strides",
     [](Node &n) {
       return viaFloats(n,
                        [&](const Tensor &x) { return averagePoolOf(n, x); });
     }},
    {"com.microsoft::QLinearConcat", anyNumber, "axis", quantisedConcat},
    {"com.microsoft::QLinearConv", 9,
     "auto_pad channels_last dilations group kernel_shape pads strides",
     quantisedConvolution},
    {"com.microsoft::QLinearGlobalAveragePool", 5, "channels_last",
     [](Node &n) {
       return viaFloats(
           n, [&](const Tensor &x) { return mean(n.b, x, axesFrom(x, 2)); });
     }},
    {"com.microsoft::QLinearLeakyRelu", 5, "alpha",
     [](Node &n) {
       return viaFloats(n, [&](const Tensor &x) {
         return map(n.b, x, [&](Scalar v) {
           return leakyRelu(v, n.real("alpha", 0.01));
         });
       });
     }},
    {"com.microsoft::QLinearMul", 8, "", quantisedBinary<Reduction::Product>},
    {"com.microsoft::QLinearSigmoid", 5, "",
     [](Node &n) {
       return viaFloats(n,
                        [&](const Tensor &x) { return map(n.b, x, sigmoid); });
     }},
    {"com.microsoft::QLinearSoftmax", 5, "axis opset", quantisedSoftmax},
    {"com.microsoft::QLinearWhere", 9, "", quantisedWhere},
    {"com.microsoft::QuantizeLinear", 3, "axis", quantiseLinearly},
};

} // namespace

ArrayRef<Rule> quantisedRules() { return quantisedTable; }

} // namespace tw::onnx
