/// A program's arguments: from `-i`, or random.
#pragma once

#include "Session.h"
#include "support/Array.h"

namespace tw {

class Inputs {
public:
  /// Declares `-i`, `--seed`, `--shape` and `--specialise`, which hands the
  /// shapes on to `options`.
  Inputs(CommandLine &line, CompileOptions &options);

  bool givesSizes() const { return !given.empty() || !sizes.empty(); }

  /// One array per argument, of exactly its type. Refuses first what cannot fit
  /// in memory beside the results.
  FailureOr<std::vector<Array>> load(Session &session,
                                     const Signature &signature) const;

private:
  llvm::Expected<std::vector<Array>> random(const Signature &signature) const;

  std::vector<std::string> given;
  std::string sizes;
  bool specialises = false;
  uint64_t seed = 0;
};

/// Adds a value of `--shape` to `sizes`. Otherwise says what the option takes.
std::string appendSizes(std::string &sizes, StringRef text);

std::vector<std::vector<int64_t>> shapesOf(ArrayRef<Array> arrays);

/// Refuses a call whose arguments, results and `otherBytes` exceed the memory
/// limit. A dynamic extent counts as 0.
llvm::Error checkMemory(const Signature &signature, int64_t otherBytes = 0);

} // namespace tw
