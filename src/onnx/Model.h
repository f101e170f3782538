/// What matters of an ONNX file's messages. Strings point into the file.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/StringMap.h"
#include <memory>
#include <optional>
#include <vector>

namespace tw::onnx {

struct TensorMessage {
  StringRef name;
  int64_t type = 0;
  std::vector<int64_t> dims;
  /// Little-endian elements, or in `decoded` where the file has them otherwise.
  StringRef raw;
  std::shared_ptr<std::string> decoded;
  bool isExternal = false;
  llvm::StringMap<StringRef> external;
  /// If set, this tensor holds only the elements there, of a tensor of `whole`.
  std::shared_ptr<TensorMessage> sparseIndices;
  std::vector<int64_t> whole;
};

struct GraphMessage;

struct AttributeMessage {
  enum Kind {
    Undefined,
    Real,
    Integer,
    Text,
    Dense,
    Graph,
    Reals,
    Integers,
    Texts,
    Sparse = 11
  };
  StringRef name;
  /// In a function: the caller's attribute that this one stands for.
  StringRef reference;
  int64_t kind = Undefined;
  /// A single value is a list of one.
  std::vector<double> reals;
  std::vector<int64_t> integers;
  std::vector<StringRef> texts;
  std::shared_ptr<TensorMessage> tensor;
  std::shared_ptr<GraphMessage> graph;
};

struct NodeMessage {
  StringRef name, op, domain, overload;
  std::vector<StringRef> inputs, outputs;
  std::vector<AttributeMessage> attributes;
  /// Counts the file's nodes from 1. It serves as a line number.
  unsigned number = 0;

  /// Such as `Conv node '/conv1/Conv'`.
  std::string describe() const;
};

struct ValueMessage {
  struct Dimension {
    /// Negative where it is dynamic.
    int64_t size = -1;
    StringRef name;
  };
  StringRef name;
  /// False for sequences, maps and optionals.
  bool isTensor = true;
  int64_t type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphMessage {
  StringRef name, description;
  std::vector<NodeMessage> nodes;
  std::vector<TensorMessage> initialisers;
  std::vector<ValueMessage> inputs, outputs;
};

/// Versions by domain. ONNX's own domain is the empty one.
using OperatorSets = llvm::StringMap<int64_t>;

struct FunctionMessage {
  StringRef domain, overload;
  GraphMessage body;
  std::vector<AttributeMessage> defaults;
  OperatorSets sets;
};

struct ModelMessage {
  StringRef producer, domain, description;
  int64_t version = 0;
  std::vector<std::pair<StringRef, StringRef>> properties;
  OperatorSets sets;
  std::optional<GraphMessage> graph;
  std::vector<FunctionMessage> functions;

  /// The function that `node` calls, if any.
  const FunctionMessage *calleeOf(const NodeMessage &node) const;
};

/// Throws an `ops::Refusal` where `bytes` are no model.
ModelMessage parseModel(StringRef bytes);

/// The bits of one of ONNX's element types, or 0 where it has no fixed size.
unsigned bitsOfType(int64_t type);

} // namespace tw::onnx
