#include "Commands.h"
#include "compile/Channel.h"
#include "support/Crash.h"
#include <csignal>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tw {
namespace {

void keep(const llvm::MemoryBuffer &source) {
  // A copy of a model's weights would cost every compilation their memory.
  constexpr size_t mostBytes = 16 << 20;
  StringRef bytes = source.getBuffer(), name = source.getBufferIdentifier();
  if (source.getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    keepForReproducer(name);
  else
    keepForReproducer(name, bytes.size() <= mostBytes ? bytes : "");
}

} // namespace

Status compileForParent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The host's sockets and pipes must close when the host closes them.
  syscall(SYS_close_range, STDERR_FILENO + 1, ~0u, 0);
  // It is not in the terminal's foreground, and a script may print.
  std::signal(SIGTTOU, SIG_IGN);

  // Warnings travel with the result.
  Compiler compiler([](DiagnosticSeverity severity, StringRef text) {
    if (severity == DiagnosticSeverity::Error)
      llvm::errs() << text;
  });
  Channel channel(STDIN_FILENO, [] { return true; });
  Sources sources;
  if (llvm::Error error = channel.receiveRequest(sources, compiler.options)) {
    llvm::errs() << "error: " << toString(std::move(error)) << '\n';
    return Failed;
  }
  keep(*sources.program);
  if (sources.schedule)
    keep(*sources.schedule);
  FailureOr<Compiled> compiled = compiler.obtain(std::move(sources));
  llvm::outs().flush();
  return failed(compiled) ||
                 errorToBool(channel.sendResult(std::move(*compiled)))
             ? Failed
             : Done;
}

} // namespace tw
