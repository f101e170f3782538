#include "operators/Loops.h"
#include "operators/Movement.h"

namespace tw::ops {
namespace {

using Step = function_ref<Tensors(Scalar, Builder::Carried)>;

/// `initial`, and then a tensor with `room` for each of the step's extras. It
/// starts empty where an extent shows only inside the loop.
Tensors withStacks(Builder &b, Builder::Carried initial, const Index &room,
                   Step step) {
  int moment = b.now();
  Tensors extras;
  b.rehearse([&] {
    b.repeat(Bounds::infinity / 2, initial,
             [&](Scalar trip, Builder::Carried carried) {
               Tensors next = step(trip, carried);
               refuseUnless(next.size() >= initial.size(),
                            "its body returns fewer values than it carries");
               extras.clear();
               for (const Tensor &extra :
                    llvm::drop_begin(next, initial.size()))
                 extras.push_back(b.refreshed(extra));
               next.resize(initial.size());
               return next;
             });
  });
  Tensors all = initial;
  for (const Tensor &extra : extras) {
    Shape shape = {room};
    for (const Index &extent : extra.shape)
      shape.push_back(Builder::isOlder(extent, moment) ? extent : 0);
    all.push_back(b.fill(shape, b.number(extra.element, 0)));
  }
  return all;
}

Tensor collect(Builder &b, Tensor stacked, const Index &trip,
               const Tensor &extra) {
  Shape shape = joined(stacked.shape[0], extra.shape);
  if (!llvm::equal(stacked.shape, shape, [&](const Index &p, const Index &q) {
        return b.same(p, q);
      }))
    stacked = b.branch(
        equal(b.integer(trip), 0),
        [&] { return Tensors{b.fill(shape, b.number(extra.element, 0))}; },
        [&] { return Tensors{stacked}; })[0];
  return place(b, stacked, 0, trip, extra);
}

} // namespace

Tensors repeatAndStack(Builder &b, const Index &trips, Builder::Carried initial,
                       Step step) {
  size_t count = initial.size();
  return b.repeat(trips, withStacks(b, initial, trips, step),
                  [&](Scalar trip, Builder::Carried now) {
                    Tensors next = step(trip, now.take_front(count));
                    for (size_t i = count; i < next.size(); ++i)
                      next[i] = collect(b, now[i], b.indexOf(trip), next[i]);
                    return next;
                  });
}

Tensors repeatAndStackWhile(Builder &b, Scalar most, Builder::Carried initial,
                            Step step) {
  constexpr int64_t firstRoom = 16;
  size_t count = initial.size();
  Tensors start = withStacks(b, initial, firstRoom, step);
  start.push_back(b.fromScalar(b.integer(0)));
  auto tripOf = [&](Builder::Carried now) {
    return b.indexOf(b.only(now.back()), {0, Bounds::infinity});
  };
  Tensors last = b.repeatWhile(
      start,
      [&](Builder::Carried now) {
        return b.only(now[0]) & (b.only(now.back()) < most);
      },
      [&](Builder::Carried now) {
        Index trip = tripOf(now);
        Tensors next = step(b.integer(trip), now.take_front(count));
        for (size_t i = count; i < next.size(); ++i) {
          const Index &room = now[i].shape[0];
          Tensors roomy = b.branch(
              b.integer(trip) < room, [&] { return Tensors{now[i]}; },
              [&] {
                return Tensors{
                    padTo(b, now[i], 0, room * 2, b.number(now[i].element, 0))};
              });
          next[i] = collect(b, roomy[0], trip, next[i]);
        }
        next.push_back(b.fromScalar(b.integer(trip + 1)));
        return next;
      });
  Index trips = tripOf(last);
  last.pop_back();
  for (Tensor &stacked : llvm::drop_begin(last, count))
    stacked = slice(b, stacked, 0, 0, trips);
  return last;
}

} // namespace tw::ops
