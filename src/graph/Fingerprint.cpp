#include "graph/Fingerprint.h"
#include "support/Bytes.h"

namespace tw {

std::string Fingerprint::digest() const { return digestOf(bytes); }

unsigned Fingerprint::numberOf(TensorId tensor) {
  auto [entry, isNew] = numbers.try_emplace(tensor, tensors.size());
  if (isNew)
    tensors.push_back(tensor);
  return entry->second;
}

unsigned Fingerprint::numberOfSymbol(unsigned symbol) {
  if (!llvm::is_contained(symbols, symbol))
    symbols.push_back(symbol);
  return llvm::find(symbols, symbol) - symbols.begin();
}

void Fingerprint::append(int64_t number) {
  bytes.append(reinterpret_cast<const char *>(&number), sizeof number);
}

template <typename T> void Fingerprint::appendUnique(T handle) {
  const void *address = handle.getAsOpaquePointer();
  if (!spellings || !address)
    return append(intptr_t(address));
  auto [entry, isNew] = spellings->try_emplace(address);
  if (isNew)
    llvm::raw_string_ostream(entry->second) << handle;
  append(entry->second);
}

void Fingerprint::append(const Index &index) {
  add(index.constantPart(), index.terms().size());
  for (const Index::Term &term : index.terms()) {
    add(term.coefficient, term.atoms.size());
    for (const auto &atom : term.atoms) {
      bool isSymbol = atom->kind == Atom::Variable && atom->id < 0;
      add(atom->kind,
          isSymbol ? -1 - int(numberOfSymbol(-1 - atom->id)) : atom->id,
          atom->bounds.low, atom->bounds.high);
      if (atom->kind != Atom::Variable)
        add(atom->left, atom->right);
      else if (isSymbol)
        for (int64_t size : graph.symbols[-1 - atom->id].sizes)
          add(size);
    }
  }
}

void Fingerprint::append(const Layout &layout) {
  add(layout.strides, layout.size);
  for (const Axis &axis : layout.axes)
    add(axis.dimension, axis.step, axis.count);
}

void Fingerprint::append(const Tensor &tensor) {
  appendUnique(tensor.element);
  add(tensor.role, tensor.shape, tensor.layout);
}

void Fingerprint::append(const Stage &stage) {
  add(stage.extents, stage.parallelLoops, stage.accumulators.size(),
      stage.roots(), numberOf(stage.result), stage.isAdded, stage.overhangs,
      stage.longestRun.value_or(0), stage.staysWithConsumer, stage.standsAlone,
      stage.attention, stage.keyLoop, stage.lastKey.has_value(),
      stage.lastKey.value_or(0));
  for (const Store &store : stage.stores)
    add(store.indices);
  std::optional<TensorId> overwritten = graph.tensors[stage.result].overwrites;
  add(overwritten ? numbers.lookup_or(*overwritten, -1) : -1u);
}

void Fingerprint::append(Expr node) {
  if (!node)
    return append(-1);
  auto [entry, isNew] = nodes.try_emplace(node, nodes.size());
  append(entry->second);
  if (!isNew)
    return;
  appendUnique(node->type);
  for (Attribute attribute : std::initializer_list<Attribute>{
           node->value, node->attributes, node->message,
           node->op ? node->op->getIdentifier() : nullptr})
    appendUnique(attribute);
  add(node->kind, node->hint,
      node->readsTensor() ? numberOf(node->id) : node->id, node->indices,
      node->operands);
}

} // namespace tw
