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

void Fingerprint::append(int64_t number) {
  bytes.append(reinterpret_cast<const char *>(&number), sizeof number);
}

void Fingerprint::append(const Index &index) {
  add(index.constantPart(), index.terms().size());
  for (const Index::Term &term : index.terms()) {
    add(term.coefficient, term.atoms.size());
    for (const auto &atom : term.atoms) {
      add(atom->kind, atom->id, atom->bounds.low, atom->bounds.high);
      if (atom->kind != Atom::Variable)
        add(atom->left, atom->right);
      else if (atom->id < 0)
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
  add(tensor.role, intptr_t(tensor.element.getAsOpaquePointer()), tensor.shape,
      tensor.layout);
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
  for (const void *identity :
       {node->type.getAsOpaquePointer(), node->value.getAsOpaquePointer(),
        node->attributes.getAsOpaquePointer(),
        node->message.getAsOpaquePointer(),
        static_cast<const void *>(node->op ? node->op->getAsOpaquePointer()
                                           : nullptr)})
    append(intptr_t(identity));
  add(node->kind, node->hint,
      node->readsTensor() ? numberOf(node->id) : node->id, node->indices,
      node->operands);
}

} // namespace tw
