/// What a host and the process that compiles for it say to each other: a
/// request, and unless that fails, the compiled program.
#pragma once

#include "compile/Compiler.h"

namespace tw {

/// The word after `tilewright` that makes the command such a process. Its
/// standard input is then a socket to the host.
constexpr StringLiteral childCommand = "--compile-for-parent";

class Channel {
public:
  /// `keepsWaiting` is asked twenty times a second, and may give up.
  Channel(int socket, std::function<bool()> keepsWaiting)
      : socket(socket), keepsWaiting(std::move(keepsWaiting)) {}

  /// Of the options, those that the public interface has. `appendix` arrives as
  /// the end of the program.
  llvm::Error sendRequest(const Sources &sources, ArrayRef<StringRef> appendix,
                          const CompileOptions &options);
  llvm::Error receiveRequest(Sources &sources, CompileOptions &options);

  /// Gives up the weights' memory as it goes, so that they are not held twice.
  llvm::Error sendResult(Compiled compiled);
  llvm::Expected<Compiled> receiveResult();

  /// Whether the other side went away, or the wait was given up.
  bool isBroken = false;

private:
  llvm::Error transfer(char *bytes, size_t size, bool sends);
  llvm::Error send(ArrayRef<StringRef> parts, bool dropsLast = false);
  /// Bytes that last get huge pages, which may take longer to come by.
  llvm::Expected<Source> receive(StringRef name = "", bool lasts = false);

  int socket;
  std::function<bool()> keepsWaiting;
  std::chrono::steady_clock::time_point nextQuestion;
};

} // namespace tw
