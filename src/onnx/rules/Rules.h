/// The parts of the table of operators, and what they share.
#pragma once

#include "onnx/Node.h"
#include "operators/Windows.h"

namespace tw::onnx {

ArrayRef<Rule> arithmeticRules();
ArrayRef<Rule> controlRules();
ArrayRef<Rule> generatorRules();
ArrayRef<Rule> imageRules();
ArrayRef<Rule> indexingRules();
ArrayRef<Rule> layerRules();
ArrayRef<Rule> movementRules();
ArrayRef<Rule> quantisedRules();
ArrayRef<Rule> recurrentRules();
ArrayRef<Rule> reductionRules();
ArrayRef<Rule> sequenceRules();
ArrayRef<Rule> signalRules();
ArrayRef<Rule> transformerRules();

/// From `strides`, `dilations`, `pads`, `auto_pad` and `ceil_mode`.
ops::Slides slidesOf(const Node &n, ArrayRef<Index> image,
                     ArrayRef<Index> taps);
/// As the node's attributes say.
Tensor convolutionOf(const Node &n, ops::Factor image, ops::Factor weights,
                     const Tensor &bias);
/// Swaps the last two axes of `x` where the attribute `name` says so.
Tensor turnedIf(const Node &n, StringRef name, const Tensor &x);
Tensor gemmOf(const Node &n);
Tensor averagePoolOf(const Node &n, const Tensor &x);

/// The activation of that name, with the parameters that it takes from the
/// fronts of `alphas` and `betas`.
std::function<Scalar(Scalar)> activationNamed(StringRef name,
                                              ArrayRef<double> &alphas,
                                              ArrayRef<double> &betas);

} // namespace tw::onnx
