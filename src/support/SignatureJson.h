/// A signature as the cache and saved functions hold it.
#pragma once

#include "support/Signature.h"
#include "llvm/Support/JSON.h"

namespace tw {

// LLVM finds these by their names.
llvm::json::Value toJSON(const ValueType &type);
llvm::json::Value toJSON(const Signature &signature);
bool fromJSON(const llvm::json::Value &value, ValueType &type,
              llvm::json::Path path);
bool fromJSON(const llvm::json::Value &value, Signature &signature,
              llvm::json::Path path);

} // namespace tw
