#include "rewrite/Instruments.h"
#include "graph/Print.h"
#include "graph/Verify.h"

namespace tw {

llvm::Error Instruments::afterPass(StringRef pass, const Graph &graph) const {
  lap(pass);
  if (llvm::is_contained(printAfter, pass) ||
      llvm::is_contained(printAfter, "all"))
    print(("// after " + pass + "\n" + tw::print(graph)).str());
  if (llvm::Error error = verifyEach ? verify(graph) : llvm::Error::success())
    return llvm::createStringError("internal error: after '" + pass + "', " +
                                   toString(std::move(error)));
  return llvm::Error::success();
}

} // namespace tw
