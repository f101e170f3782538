#include "script/Application.h"

namespace tw {
namespace {

bool isParameter(Value handle) {
  return isa<transform::TransformParamTypeInterface>(handle.getType());
}

} // namespace

Outcome Application::refuse(Operation *target, const Twine &message) const {
  std::string text = message.str();
  auto [cause, advice] = StringRef(text).split('\n');
  Outcome outcome = emitSilenceableFailure(script->getLoc(), cause);
  if (!advice.empty())
    outcome.attachNote() << Twine(advice);
  if (target)
    outcome.attachNote(target->getLoc()) << "the op is here";
  return outcome;
}

Outcome Application::refuse(llvm::Error error, Operation *target) const {
  return refuse(target, toString(std::move(error)));
}

size_t Application::countOf(Value handle) const {
  return isParameter(handle) ? state.getParams(handle).size()
                             : llvm::range_size(state.getPayloadOps(handle));
}

llvm::Expected<SmallVector<OpFoldResult>>
Application::integersOf(Value handle) const {
  SmallVector<OpFoldResult> integers;
  if (isParameter(handle)) {
    for (Attribute parameter : state.getParams(handle)) {
      auto integer = dyn_cast<IntegerAttr>(parameter);
      if (!integer || integer.getValue().getSignificantBits() > 64)
        return llvm::createStringError("a size parameter is not an integer");
      integers.push_back(integer);
    }
    return integers;
  }
  for (Operation *op : state.getPayloadOps(handle)) {
    if (op->getNumResults() != 1 || !op->getResult(0).getType().isIndex())
      return llvm::createStringError("a size comes from '" +
                                     op->getName().getStringRef() +
                                     "', which does not give one index");
    integers.push_back(op->getResult(0));
  }
  return integers;
}

llvm::Error Application::resolve(ArrayRef<OpFoldResult> sizes, size_t target,
                                 SmallVectorImpl<OpFoldResult> &resolved,
                                 bool isResolved) const {
  resolved.assign(sizes.begin(), sizes.end());
  for (OpFoldResult &size : resolved) {
    if (isResolved || isa<Attribute>(size))
      continue;
    llvm::Expected<SmallVector<OpFoldResult>> all =
        integersOf(cast<Value>(size));
    if (!all)
      return all.takeError();
    if (all->size() != 1 && all->size() != targets.size())
      return llvm::createStringError("a size has " + Twine(all->size()) +
                                     " values for " + Twine(targets.size()) +
                                     " ops");
    if (!all->empty())
      size = (*all)[all->size() == 1 ? 0 : target];
  }
  return llvm::Error::success();
}

} // namespace tw
