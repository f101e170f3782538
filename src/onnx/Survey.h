/// What can be found wrong with a model before any of it is translated.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"
#include "onnx/Model.h"
#include <map>

namespace tw::onnx {

/// For each graph, the nodes that its outputs need, producers first.
using Orders = std::map<const GraphMessage *, std::vector<const NodeMessage *>>;

/// Reports all unsupported operators together. Throws an `ops::Refusal` for a
/// cycle, a name with no or two definitions, or a function that calls itself.
FailureOr<Orders> survey(const ModelMessage &model, FileLineColLoc file);

inline Location locationOf(const NodeMessage &node, FileLineColLoc file) {
  return FileLineColLoc::get(file.getFilename(), node.number, 1);
}

} // namespace tw::onnx
