/// The tensors that a model holds, in its file or beside it.
#pragma once

#include "onnx/Model.h"
#include "operators/Builder.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw::onnx {

/// Refuses by name a type that is not supported.
Type elementType(MLIRContext &context, int64_t type);

/// The file with the data of `tensor`. Refuses one outside the model's folder.
std::unique_ptr<llvm::MemoryBuffer>
mapExternalData(StringRef modelPath, const TensorMessage &tensor);

class Constants {
public:
  Constants(ops::Builder &b, std::shared_ptr<llvm::MemoryBuffer> file)
      : b(b), file(std::move(file)) {}

  /// Large tensors are used where they lie.
  ops::Tensor load(const TensorMessage &tensor);

private:
  struct Bytes {
    StringRef data;
    std::shared_ptr<const void> owner;
  };

  Bytes bytesOf(const TensorMessage &tensor);
  Bytes densified(const TensorMessage &tensor);

  ops::Builder &b;
  std::shared_ptr<llvm::MemoryBuffer> file;
  llvm::StringMap<std::shared_ptr<llvm::MemoryBuffer>> externalFiles;
  DenseMap<const TensorMessage *, ElementsAttr> loaded;
};

} // namespace tw::onnx
