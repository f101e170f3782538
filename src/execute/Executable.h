/// Calls a compiled program on host arrays.
#pragma once

#include "execute/Library.h"
#include "execute/SpareMemory.h"
#include "support/Array.h"

namespace tw {

/// Such as `argument 0 of 'main' is tensor<4xf32>`, or by its name if it has
/// one.
std::string describeArgument(const Signature &signature, size_t argument);
std::string listArguments(const Signature &signature);

/// Refuses arguments of the wrong count, element type or shape.
llvm::Error checkArguments(const Signature &signature,
                           ArrayRef<Array> arguments);

/// Arguments and room for results, ready to be run any number of times. It must
/// not outlive its executable.
class Call {
public:
  llvm::Error run();

  /// Those whose extents depend on data are there only after a run.
  ArrayRef<Array> results() const {
    return ArrayRef(arrays).drop_front(signature->arguments.size());
  }
  /// The results, then every memref argument.
  std::vector<Array> outputs() const;

private:
  friend class Executable;
  const Library *library;
  const Signature *signature;
  /// The arguments, then the results.
  SmallVector<Array, 4> arrays;
  SmallVector<uint64_t, 8> slots;
  /// The numbers of the results that the run allocates, and how it does.
  /// Without a way, the caller's arrays must fit.
  SmallVector<unsigned, 2> lateResults;
  decltype(&Array::allocate) allocate = nullptr;
};

class Executable {
public:
  /// `image` is a library that was compiled for this machine.
  static llvm::Expected<Executable> load(const Image &image,
                                         Signature signature);

  /// Checks `arguments` and allocates the results. A scalar is an array of rank
  /// 0. Running the call writes to memref arguments in place.
  llvm::Expected<Call>
  bind(ArrayRef<Array> arguments,
       decltype(Array::allocate) allocate = Array::allocate) const;
  /// The same with the caller's arrays for the results, which are checked too.
  llvm::Expected<Call> bindTo(ArrayRef<Array> arguments,
                              ArrayRef<Array> results) const;

  const Signature &signature() const { return *types; }
  const Library &library() const { return *code; }

private:
  using Shapes = SmallVector<SmallVector<int64_t, 4>, 2>;
  /// Gives `call` its arguments, and finds the shapes of the results.
  llvm::Error begin(Call &call, ArrayRef<Array> arguments,
                    Shapes &shapes) const;

  std::shared_ptr<const Signature> types;
  std::shared_ptr<const Library> code;
  /// Per result.
  std::vector<std::shared_ptr<SpareMemory>> spares;
};

/// Names an output for messages: `result 0`, or `argument 2` for a memref.
std::string outputName(const Signature &signature, size_t output);

/// The types of the results, then of every memref argument.
std::vector<ValueType> outputTypes(const Signature &signature);

} // namespace tw
