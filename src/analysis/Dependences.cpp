#include "analysis/Dependences.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

/// A long chain on one buffer repeats a few touches; one of each is enough.
void addDistinct(SmallVectorImpl<Touch> &touches, const Touch &touch) {
  auto key = [](const Touch &t) {
    return std::tie(t.view.base, t.reads, t.writes, t.depth, t.isFinal, t.box,
                    t.view.extent);
  };
  auto *same = llvm::find_if(
      touches, [&](const Touch &other) { return key(other) == key(touch); });
  if (same == touches.end())
    touches.push_back(touch);
  else
    same->op = touch.op;
}

std::string nameOf(Operation *op) {
  std::string name = ("'" + op->getName().getStringRef() + "'").str();
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    name += " on line " + std::to_string(place.getLine());
  return name;
}

/// What `later` does to the memory of `earlier`.
std::string clash(const Touch &earlier, const Touch &later) {
  return llvm::formatv("{0} may {1} its {2}", nameOf(later.op),
                       later.writes ? "write" : "read",
                       earlier.writes ? "output" : "input");
}

} // namespace

void Dependences::addObstacle(Operation *op, ArrayRef<Effect> effects) {
  for (auto [buffer, writes] : effects)
    addDistinct(passed.at(buffer),
                {op, storage.viewOf(buffer), {}, !writes, writes});
}

bool Dependences::conflict(const Touch &a, const Touch &b) {
  return (a.writes || b.writes) && storage.mayOverlap(a.view, b.view);
}

bool Dependences::isAligned(const Touch &earlier, const Touch &later) const {
  return earlier.view.base == later.view.base && earlier.depth <= later.depth &&
         loops.outer(earlier.depth)
             .separates(boundingBox(earlier.box, later.box));
}

bool Dependences::canRepeat(const Touch &earlier, const Touch &later) const {
  if (!inTurn || earlier.view.base != later.view.base ||
      earlier.depth > later.depth || (later.writes && later.isFinal))
    return false;
  if (earlier.writes && later.writes)
    return earlier.box == later.box && earlier.depth == later.depth;
  return earlier.writes ? contains(earlier.box, later.box)
                        : contains(later.box, earlier.box);
}

std::optional<std::string> Dependences::whyNotPass(ArrayRef<Touch> touches) {
  for (const Touch &touch : touches)
    for (const Touch *other : passed.near(touch.view.base))
      if (conflict(touch, *other))
        return clash(touch, *other);
  return std::nullopt;
}

std::optional<std::string> Dependences::whyNot(ArrayRef<Touch> touches) {
  for (const Touch &touch : touches) {
    if (std::optional<std::string> reason = whyNotPass(touch))
      return *reason + " before the loops start";
    for (const Touch *other : inside.near(touch.view.base))
      if (conflict(touch, *other) && !isAligned(touch, *other) &&
          !canRepeat(touch, *other))
        return clash(touch, *other) + " in another tile";
    for (const Touch &own : touches) {
      if (&own == &touch && own.writes && !isAligned(own, own) && !inTurn)
        return "parallel tiles would write the same elements";
      // Within one tile, an op on overlapping views has only its own order.
      if (&own != &touch && conflict(touch, own) &&
          (touch.view.base != own.view.base || touch.box != own.box))
        return "its output may overlap another of its operands";
    }
  }
  return std::nullopt;
}

void Dependences::addInside(ArrayRef<Touch> touches) {
  for (const Touch &touch : touches)
    if (touch.writes && !touch.reads)
      llvm::erase_if(awaitingReset[touch.view.base], [&](const Touch &read) {
        return read.depth == touch.depth && contains(touch.box, read.box);
      });
  for (const Touch &touch : touches)
    addDistinct(inside.at(touch.view.base), touch);
  for (const Touch &touch : touches)
    if (touch.reads && !touch.isFinal &&
        llvm::any_of(inside.near(touch.view.base), [&](const Touch *other) {
          return other->writes && conflict(touch, *other) &&
                 !isAligned(touch, *other);
        }))
      awaitingReset[touch.view.base].push_back(touch);
}

bool Dependences::suppliesAllReads(const Touch &write) {
  return llvm::all_of(inside.near(write.view.base), [&](const Touch *other) {
    return !other->reads || !conflict(write, *other) ||
           (write.view.base == other->view.base &&
            contains(write.box, other->box));
  });
}

SmallVector<Operation *> Dependences::neverReset() const {
  SmallVector<Operation *> ops;
  for (const auto &[base, touches] : awaitingReset)
    for (const Touch &touch : touches)
      ops.push_back(touch.op);
  return ops;
}

} // namespace tw
