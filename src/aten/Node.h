/// A node as its rule sees it, and the tables of rules.
#pragma once

#include "operators/Builder.h"
#include "llvm/Support/JSON.h"

namespace tw::aten {

using Json = llvm::json::Value;
using Integers = SmallVector<int64_t>;

/// What has been defined so far.
struct Scope {
  ops::Builder &b;
  /// By number: the inputs, the constants, and then the nodes' results.
  ops::Tensors values;
  llvm::StringMap<ops::Scalar> symbols;
};

/// A part of the graph. Whatever is missing or of the wrong kind is refused.
class Field {
public:
  Field(const Scope &scope, const Json *json) : scope(&scope), json(json) {}

  /// False where it is absent or null.
  explicit operator bool() const { return json && !json->getAsNull(); }
  Field operator[](StringRef key) const;
  Field operator[](size_t position) const;
  /// None where it is absent.
  std::vector<Field> items() const;

  bool isTensor() const { return bool((*this)["value"]); }
  /// Absent where it is null. A number gives a tensor of rank 0.
  ops::Tensor tensor() const;
  /// A literal or a formula, as an `i1`, an `i64` or an `f64`.
  ops::Scalar scalar() const;
  Index index() const;
  ops::Shape indices() const;

  /// These have to be known now.
  int64_t integer() const;
  Integers integers() const;
  bool flag() const { return *this && integer(); }
  double real() const;
  StringRef text() const;
  Type type() const;

private:
  const Scope *scope;
  const Json *json;
};

struct Node {
  ops::Builder &b;
  Field arguments;
  /// What PyTorch says of the first result, which is converted to that type.
  Type type;
  Field extents;
  /// If set, the memref that holds the first argument, to be updated in place.
  Value buffer;
  /// The results after the first.
  ops::Tensors others;

  Field operator[](size_t position) const { return arguments[position]; }
  /// The tensor at `position`, which must be there.
  ops::Tensor at(size_t position) const;
  ops::Shape shape() const { return extents.indices(); }
};

struct Rule {
  StringLiteral name;
  /// Gives the first result, or nothing where it has written to the buffer.
  ops::Tensor (*build)(Node &);
};

ArrayRef<Rule> indexingRules();
ArrayRef<Rule> layerRules();
ArrayRef<Rule> movementRules();

/// ATen's pointwise op `name`, on operands of one type apart from a condition.
ops::Scalar applyPointwise(StringRef name, ops::At operands);
/// Its arguments are the op's name, the type that it works in, and the
/// operands.
ops::Tensor pointwise(Node &n);

/// Overwrites the memref `buffer`.
void storeInto(ops::Builder &b, Value buffer, const ops::Tensor &x);

} // namespace tw::aten
