/// The rewrites that every graph goes through, whatever the CPU.
#pragma once

#include "graph/Graph.h"

namespace tw {

struct Rewrite {
  StringLiteral name;
  void (*run)(Graph &);
};

/// In their order.
ArrayRef<Rewrite> rewrites();

} // namespace tw
