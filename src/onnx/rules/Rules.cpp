#include "onnx/rules/Rules.h"

namespace tw::onnx {

const llvm::StringMap<const Rule *> &allRules() {
  static const auto table = [] {
    llvm::StringMap<const Rule *> rules;
    for (ArrayRef<Rule> part :
         {arithmeticRules(), controlRules(), generatorRules(), imageRules(),
          indexingRules(), layerRules(), movementRules(), quantisedRules(),
          recurrentRules(), reductionRules(), sequenceRules(), signalRules(),
          transformerRules()})
      for (const Rule &rule : part)
        rules[rule.name] = &rule;
    return rules;
  }();
  return table;
}

const Rule *ruleFor(const NodeMessage &node) {
  if (node.op.contains(':'))
    return nullptr;
  return allRules().lookup(
      (node.domain + (node.domain.empty() ? "" : "::") + node.op).str());
}

} // namespace tw::onnx
