/// A node as its rule sees it, and the table of rules.
#pragma once

#include "onnx/Model.h"
#include "operators/Builder.h"

namespace tw::onnx {

using ops::At, ops::Builder, ops::Point, ops::Scalar, ops::Shape, ops::Tensor,
    ops::Tensors;
using ops::refuse, ops::refuseUnless;
using Integers = std::vector<int64_t>;

struct Sequence {
  Tensors items;
  /// Any further items along its first axis, whose number may be dynamic.
  Tensor rest;
  /// In a loop that carries it: earlier trips have put items before these.
  bool hasUnknownStart = false;
};

/// What a name stands for: a tensor, a sequence, or an optional without a
/// value.
struct Datum {
  Tensor tensor;
  std::optional<Sequence> sequence;
};
using Data = std::vector<Datum>;

/// What a rule may ask of the walk over the model.
class Surroundings {
public:
  virtual Data run(const GraphMessage &graph, ArrayRef<Datum> arguments) = 0;
  virtual Tensor load(const TensorMessage &tensor) = 0;

  /// The counters of the enclosing loops and the numbers of the enclosing
  /// calls, which tell apart the runs of one node.
  Point path;

protected:
  ~Surroundings() = default;
};

/// Whatever is missing or of the wrong kind is refused.
class Node {
public:
  Builder &b;
  Surroundings &surroundings;
  const NodeMessage &message;
  /// Of its domain's operator set.
  int64_t version;
  Data inputs, outputs;
  llvm::StringMap<const AttributeMessage *> attributes;

  Tensor operator[](size_t input) const;
  /// Absent where the node leaves it out.
  Tensor optional(size_t input) const;
  Tensors from(size_t first) const;
  Scalar scalar(size_t input) const { return b.only((*this)[input]); }
  /// Integers that may depend on extents or data.
  Shape indices(size_t input) const;
  /// Integers that have to be known now.
  Integers constants(size_t input) const;
  int64_t constant(size_t input) const;
  /// The attribute `name`, or the input that later versions have instead.
  std::optional<Integers> list(StringRef name, size_t input) const;

  bool has(StringRef name) const { return attributes.contains(name); }
  int64_t integer(StringRef name, std::optional<int64_t> usual = {}) const;
  /// Runtimes disagree on values other than 0 and 1, so those are refused.
  bool flag(StringRef name, bool usual = false) const;
  double real(StringRef name, std::optional<double> usual = {}) const;
  StringRef text(StringRef name, std::optional<StringRef> usual = {}) const;
  /// Which of `choices` the text is. The first is the default.
  size_t choice(StringRef name, ArrayRef<StringRef> choices) const;
  /// These three are empty where the attribute is absent.
  Integers integers(StringRef name) const;
  std::vector<double> reals(StringRef name) const;
  std::vector<StringRef> texts(StringRef name) const;
  /// Has `count` entries, which are all `usual` where it is absent.
  Integers integers(StringRef name, size_t count, int64_t usual) const;
  /// An element type. ONNX's "undefined" counts as absent.
  Type type(StringRef name, Type usual = {}) const;
  Tensor tensor(StringRef name) const;
  Tensor realsAsTensor(StringRef name) const;
  const GraphMessage &graph(StringRef name) const;

  bool wants(size_t output) const;
  void give(size_t output, const Tensor &tensor);
  /// Sets all outputs, and returns the first.
  Tensor giveAll(ArrayRef<Tensor> tensors);
  Tensor giveSequence(Sequence sequence);

private:
  const AttributeMessage *find(StringRef name, AttributeMessage::Kind kind,
                               bool isRequired) const;
};

struct Rule {
  /// Led by `domain::` outside ONNX's own domain.
  StringLiteral name;
  /// The most that it takes.
  unsigned inputs;
  /// Those that it understands, with spaces between; `name=value` allows just
  /// that value. Any other is refused, so that a later one is never ignored.
  StringLiteral attributes;
  /// Returns the first output, unless it gave that itself.
  Tensor (*build)(Node &);
};

constexpr unsigned anyNumber = ~0u;
/// The last version of ONNX's own operator set that the rules follow.
constexpr int64_t newestOperatorSet = 29;

/// By name.
const llvm::StringMap<const Rule *> &allRules();
const Rule *ruleFor(const NodeMessage &node);

} // namespace tw::onnx
