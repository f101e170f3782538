#include "operators/Sorting.h"
#include "operators/Elementwise.h"
#include "operators/Indexing.h"
#include "operators/Loops.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"

namespace tw::ops {
namespace {

/// Whether the item at one position comes strictly before that at another.
using Order = function_ref<Scalar(Scalar, Scalar)>;

Scalar isBelow(Scalar x, Scalar y) { return !(y <= x) & !isNan(x); }

Tensor countingUp(Builder &b, const Index &count) {
  return b.compute(count, [](At at) { return at[0]; });
}

/// `order`, with ties going to the lower position.
Scalar precedes(Order order, Scalar i, Scalar j) {
  return order(i, j) | ((i < j) & !order(j, i));
}

/// Lets `item` sink from `hole` to its place among the first `size` of `heap`,
/// whose top comes last in `order`.
Tensor sink(Builder &b, const Tensor &heap, Scalar item, Scalar hole,
            Scalar size, Order order) {
  return b.repeatWhile(
      {heap, b.fromScalar(hole), b.fromScalar(b.truth(true))},
      [&](Builder::Carried now) { return b.only(now[2]); },
      [&](Builder::Carried now) {
        Scalar at = b.only(now[1]), last = max(size - 1, 0);
        Scalar left = min(2 * at + 1, last), right = min(2 * at + 2, last);
        Scalar child =
            select(precedes(order, b.read(now[0], left), b.read(now[0], right)),
                   right, left);
        Scalar rising = b.read(now[0], child);
        Scalar goesOn = (2 * at + 1 < size) & precedes(order, item, rising);
        return Tensors{b.write(now[0], at, select(goesOn, rising, item)),
                       b.fromScalar(child), b.fromScalar(goesOn)};
      })[0];
}

/// The first `wanted` of `count` positions. A heap holds the best so far, so
/// that most others cost one comparison.
Tensor firstInOrder(Builder &b, const Index &count, const Index &wanted,
                    Order order) {
  Index parents = floorDiv(wanted, 2);
  Scalar top = b.integer(0), size = b.integer(wanted);
  Tensors heap = b.repeat(
      parents, countingUp(b, wanted), [&](Scalar trip, Builder::Carried now) {
        Scalar parent = parents - 1 - trip;
        return Tensors{sink(b, now[0], parent, parent, size, order)};
      });
  heap = b.repeat(
      (count - wanted) * min(wanted, 1), heap,
      [&](Scalar trip, Builder::Carried now) {
        Scalar item = trip + wanted;
        return b.branch(
            order(item, b.read(now[0], top)),
            [&] { return Tensors{sink(b, now[0], item, top, size, order)}; },
            [&] { return Tensors{now[0]}; });
      });
  return b.repeat(wanted, {b.fill(wanted, top), heap[0]},
                  [&](Scalar trip, Builder::Carried now) {
                    Scalar rest = wanted - 1 - trip;
                    Tensor found = b.write(now[0], rest, b.read(now[1], top));
                    return Tensors{found, sink(b, now[1], b.read(now[1], rest),
                                               top, rest, order)};
                  })[0];
}

/// Integers, the first in order the largest. Of floats, NaN is above all
/// numbers, the zeros are equal, and the integers' extremes do not occur.
Tensor keysOf(Builder &b, const Tensor &values, bool largestFirst) {
  if (!isa<FloatType>(values.element))
    return largestFirst ? values : map(b, values, [&](Scalar x) {
      return x ^ (b.lowest(x.type) | b.highest(x.type));
    });
  Type type = values.element == b.f64 ? b.i64 : b.i32;
  return map(b, values, [&](Scalar x) {
    Scalar bits = x.wide().bitsAs(type), size = bits & b.highest(type);
    Scalar key =
        select(isNan(x), b.highest(type) - 1, select(bits < 0, -size, size));
    return largestFirst ? key : -key;
  });
}

/// A few are found one by one, each as the best of those after the last.
Tensor firstByPasses(Builder &b, const Tensor &keys, const Index &wanted) {
  Index rows = keys.shape[0], length = keys.shape[1];
  Scalar end = b.integer(length).to(b.i32), none = b.lowest(keys.element);
  Tensor found =
      repeatAndStack(
          b, wanted, {b.fill(rows, b.highest(keys.element)), b.fill(rows, end)},
          [&](Scalar, Builder::Carried last) {
            auto keyAt = [&](At row, At in) {
              Scalar key = b.read(keys, {row[0], in[0]});
              Scalar isLater = in[0].to(b.i32) > b.read(last[1], row);
              return select(key < b.read(last[0], row) + isLater.to(key.type),
                            key, none);
            };
            Tensor best = b.reduce(
                b.fill(rows, none), length, [&](At row, At in, At running) {
                  return Point{max(running[0], keyAt(row, in))};
                })[0];
            Tensor place = b.reduce(
                b.fill(rows, end), length, [&](At row, At in, At running) {
                  return Point{min(running[0], select(equal(keyAt(row, in),
                                                            b.read(best, row)),
                                                      in[0].to(b.i32), end))};
                })[0];
            return Tensors{best, place, place};
          })
          .back();
  return convert(b, moveAxis(b, found, 0, 1), b.i64);
}

/// For short rows, counting what precedes each element is all vector work.
Tensor firstByCounting(Builder &b, const Tensor &keys, const Index &wanted,
                       bool lacksExtremes) {
  Tensor ranks = b.sum(
      b.fill(keys.shape, b.number(b.i32, 0)), keys.shape[1],
      [&](At at, At other) {
        Scalar own = b.read(keys, at), rival = b.read(keys, {at[0], other[0]});
        Scalar isEarlier = other[0].to(b.i32) < at[1].to(b.i32);
        return (lacksExtremes ? rival > own - isEarlier.to(own.type)
                              : (rival > own) | (isEarlier & equal(rival, own)))
            .to(b.i32);
      });
  return convert(b,
                 b.sum(b.fill({keys.shape[0], wanted}, b.number(b.i32, 0)),
                       keys.shape[1],
                       [&](At at, At each) {
                         return select(equal(b.read(ranks, {at[0], each[0]}),
                                             at[1].to(b.i32)),
                                       each[0].to(b.i32), 0);
                       }),
                 b.i64);
}

Tensor inverseOf(Builder &b, const Tensor &order, const Tensor &values) {
  return scatterElements(b, b.fill(order.shape, b.integer(0)), order, values, 0,
                         nullptr);
}

Scalar overlapOf(Builder &b, const Tensor &boxes, Scalar batch, Scalar i,
                 Scalar j) {
  Scalar shared = b.number(boxes.element, 1), areas[] = {shared, shared};
  for (int axis : {0, 1}) {
    Point lows, highs;
    for (auto [box, area] : llvm::zip_equal(Point{i, j}, areas)) {
      Scalar one = b.read(boxes, {batch, box, axis}),
             other = b.read(boxes, {batch, box, axis + 2});
      lows.push_back(min(one, other));
      highs.push_back(max(one, other));
      area = area * (highs.back() - lows.back());
    }
    shared = shared * max(min(highs[0], highs[1]) - max(lows[0], lows[1]), 0);
  }
  return select(shared > 0, shared / (areas[0] + areas[1] - shared), 0);
}

} // namespace

Tensor topPositions(Builder &b, const Tensor &x, int64_t axis,
                    const Index &count, bool largestFirst) {
  const Index &length = x.extent(axis);
  b.requireAtMost(0, count, "it asks for a negative number of elements");
  b.requireAtMost(count, length, "it asks for more elements than there are");
  // Both take the first NaN, or else the first of the largest.
  if (count == 1 && largestFirst && length.bounds().low > 0)
    return argExtremum(b, x, axis, /*isMaximum=*/true, /*takesLast=*/false);
  Tensor last = moveAxis(b, x, axis, -1);
  Tensor rows = reshape(b, last, {product(last.shape.drop_back()), length});
  Tensor keys = keysOf(b, rows, largestFirst);
  constexpr int64_t shortRow = 256, few = 8, longRow = 1024;
  int64_t longest = length.bounds().high, most = count.bounds().high;
  bool takesPasses = isa<FloatType>(x.element) && keys.element == b.i32 &&
                     most <= few && longest > 6 * most && longest <= longRow;
  bool counts =
      longest <= std::min(shortRow, 16 * std::clamp<int64_t>(count.bounds().low,
                                                             0, shortRow));
  auto byHeap = [&](Scalar row, Builder::Carried) {
    return Tensors{firstInOrder(b, length, count, [&](Scalar i, Scalar j) {
      Scalar key = b.read(keys, {row, i});
      return key > b.read(keys, {row, j});
    })};
  };
  Tensor found =
      takesPasses ? firstByPasses(b, keys, count)
      : counts    ? firstByCounting(b, keys, count, isa<FloatType>(x.element))
                  : repeatAndStack(b, rows.shape[0], {}, byHeap)[0];
  return moveAxis(b, reshape(b, found, joined(last.shape.drop_back(), count)),
                  -1, axis);
}

Distinct distinctSlices(Builder &b, const Tensor &x, int64_t axis, bool sorts) {
  Tensor first = moveAxis(b, x, axis, 0);
  Index count = first.shape[0], width = product(first.shape.drop_front());
  Tensor rows = reshape(b, first, {count, width});
  Tensor order = firstInOrder(b, count, count, [&](Scalar i, Scalar j) {
    // From the last column on, so that the first that differs has the last
    // word.
    return b.only(
        forEachPoint(b, width, b.fromScalar(b.truth(false)),
                     [&](At at, Builder::Carried now) {
                       Scalar p = b.read(rows, {i, width - 1 - at[0]}),
                              q = b.read(rows, {j, width - 1 - at[0]});
                       return Tensors{b.fromScalar(
                           isBelow(p, q) | (b.only(now[0]) & !isBelow(q, p)))};
                     })[0]);
  });
  Tensor isNew = b.reduce(
      b.compute(count, [&](At at) { return equal(at[0], 0).to(b.i64); }), width,
      [&](At at, At column, At running) {
        Scalar own = b.read(rows, {b.read(order, at), column[0]}),
               before =
                   b.read(rows, {b.read(order, max(at[0] - 1, 0)), column[0]});
        return Point{max(running[0], isBelow(before, own).to(b.i64))};
      })[0];
  Tensor starts = nonZeroPositions(b, isNew);
  Index groups = starts.size();
  Tensor ends =
      slice(b, padTo(b, starts, 0, groups + 1, b.integer(count)), 0, 1, groups);
  Distinct found{
      gather(b, order, starts, 0), map(b, ends, starts, std::minus()),
      inverseOf(b, order, scan(b, isNew, 0, b.integer(-1), std::plus()))};
  if (sorts)
    return found;
  Tensor byFirst = topPositions(b, found.firsts, 0, groups, false);
  return {gather(b, found.firsts, byFirst, 0),
          gather(b, found.counts, byFirst, 0),
          gather(b, inverseOf(b, byFirst, countingUp(b, groups)), found.inverse,
                 0)};
}

Tensor suppressOverlaps(Builder &b, const Tensor &boxes, const Tensor &scores,
                        Scalar mostPerClass, Scalar mostOverlap,
                        std::optional<Scalar> leastScore) {
  refuseUnless(scores.rank() == 3, "its scores must have rank 3");
  Index count = scores.shape[2];
  b.requireShape(boxes, {scores.shape[0], count, 4}, "its boxes");
  Index most = b.indexOf(clamp(mostPerClass, 0, count), {0, Bounds::infinity});
  auto suppressInClass = [&](At group, Builder::Carried earlier) {
    Tensor own = pick(b, pick(b, scores, 0, b.indexOf(group[0])), 0,
                      b.indexOf(group[1]));
    Tensor passing = nonZeroPositions(b, map(b, own, [&](Scalar score) {
                                        return leastScore ? score > *leastScore
                                                          : b.truth(true);
                                      }));
    Tensor order = gather(
        b, passing,
        topPositions(b, gather(b, own, passing, 0), 0, passing.size(), true),
        0);
    Scalar first = b.only(earlier[1]);
    Tensors last = b.repeatWhile(
        joined(earlier, b.fromScalar(b.integer(0))),
        [&](Builder::Carried now) {
          return (b.only(now[1]) - first < most) &
                 (b.only(now[2]) < order.size());
        },
        [&](Builder::Carried now) {
          Scalar next = b.only(now[1]), box = b.read(order, b.only(now[2]));
          Scalar stopped = b.only(b.repeatWhile(
              b.fromScalar(first),
              [&](Builder::Carried rival) {
                Scalar kept = b.read(now[0], {b.only(rival[0]), 2});
                return (b.only(rival[0]) < next) &
                       !(overlapOf(b, boxes, group[0], box, kept) >
                         mostOverlap);
              },
              [&](Builder::Carried rival) {
                return Tensors{b.fromScalar(b.only(rival[0]) + 1)};
              })[0]);
          // The row is written in any case, and stepped over only if it stays.
          Tensor rows = now[0];
          for (auto [column, value] : llvm::enumerate(joined(group, box)))
            rows = b.write(rows, {next, b.integer(column)}, value);
          return Tensors{rows,
                         b.fromScalar(next + equal(stopped, next).to(b.i64)),
                         b.fromScalar(b.only(now[2]) + 1)};
        });
    return Tensors{last[0], last[1]};
  };
  ArrayRef<Index> groups = scores.shape.drop_back();
  Tensors found =
      forEachPoint(b, groups,
                   {b.fill({product(groups) * most + 1, 3}, b.integer(0)),
                    b.fill({}, b.integer(0))},
                   suppressInClass);
  return slice(b, found[0], 0, 0,
               b.indexOf(b.only(found[1]), {0, Bounds::infinity}));
}

} // namespace tw::ops
