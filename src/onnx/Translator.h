/// The walk over a model's graphs, which hands each node to its rule.
#pragma once

#include "onnx/Constants.h"
#include "onnx/Node.h"
#include "onnx/Survey.h"

namespace tw::onnx {

/// After a refusal, the builder's `location` and `subject` are those of the
/// node at fault.
class Translator final : public Surroundings {
public:
  Translator(Builder &b, const ModelMessage &model, const Orders &orders,
             std::shared_ptr<llvm::MemoryBuffer> bytes);

  /// `arguments` are for the inputs of `graph`. One that is absent leaves the
  /// initialiser of that name in force.
  Data run(const GraphMessage &graph, ArrayRef<Datum> arguments) override;
  Tensor load(const TensorMessage &tensor) override {
    return constants.load(tensor);
  }

private:
  struct Scope {
    const Scope *outer;
    llvm::StringMap<Datum> values;
  };
  /// A function, with the attributes that its caller gave it.
  struct Call {
    const FunctionMessage *function = nullptr;
    llvm::StringMap<const AttributeMessage *> attributes;
  };

  Datum lookUp(StringRef name) const;
  Data translate(const NodeMessage &message);
  Data inlineCall(const FunctionMessage &function, Node &node);

  Builder &b;
  const ModelMessage &model;
  const Orders &orders;
  FileLineColLoc file;
  Constants constants;
  const Scope *scope = nullptr;
  Call call;
  int64_t translated = 0;
};

} // namespace tw::onnx
