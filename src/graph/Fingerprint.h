/// Tells equal stages and kernels, whatever their tensors' and symbols'
/// numbers.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// Collects what is added to it. It holds addresses of types and attributes,
/// so it means nothing outside their context, unless it is given a place to
/// keep their spellings.
class Fingerprint {
public:
  using Spellings = DenseMap<const void *, std::string>;

  explicit Fingerprint(const Graph &graph, Spellings *spellings = nullptr)
      : graph(graph), spellings(spellings) {}

  template <typename... Parts> Fingerprint &add(const Parts &...parts) {
    return (append(parts), ...), *this;
  }
  std::string digest() const;

  /// Numbers a tensor by its first mention.
  unsigned numberOf(TensorId tensor);
  /// The same for a symbol.
  unsigned numberOfSymbol(unsigned symbol);

  /// Those that were mentioned, in that order.
  SmallVector<TensorId> tensors;
  SmallVector<unsigned> symbols;

private:
  void append(int64_t number);
  void append(const std::string &text) { bytes += text, append(text.size()); }
  void append(const Index &index);
  void append(const Layout &layout);
  /// Its role, type, shape and layout.
  void append(const Tensor &tensor);
  /// What it computes, and how it may be scheduled. Its tensors are only
  /// numbered.
  void append(const Stage &stage);
  void append(Expr node);
  template <typename T, unsigned N> void append(const SmallVector<T, N> &all) {
    append(all.size());
    for (const T &each : all)
      append(each);
  }
  /// A type or an attribute, which may be null.
  template <typename T> void appendUnique(T handle);

  const Graph &graph;
  Spellings *spellings;
  std::string bytes;
  DenseMap<Expr, unsigned> nodes;
  DenseMap<TensorId, unsigned> numbers;
};

} // namespace tw
