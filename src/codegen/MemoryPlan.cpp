#include "codegen/MemoryPlan.h"
#include "target/Target.h"

namespace tw {
namespace {

/// From the first kernel that writes a value to the last one that reads it.
struct Lifetime {
  TensorId tensor;
  unsigned first, last;
  Index bytes;
  int64_t offset = 0;
};

/// Values of dynamic size take turns in rooms, each as large as its largest.
void placeInRooms(const Graph &graph, ArrayRef<Lifetime> values,
                  MemoryPlan &plan) {
  struct Room {
    SmallVector<Index> sizes;
    SmallVector<TensorId> tenants;
    unsigned freeAfter = 0;
    double typical = 0;
  };
  std::vector<Room> rooms;
  for (const Lifetime &value : values) {
    if (value.bytes.constant())
      continue;
    double typical = graph.typical(value.bytes);
    auto misfit = [&](const Room &room) {
      return std::pair(!llvm::is_contained(room.sizes, value.bytes),
                       std::abs(std::log((room.typical + 1) / (typical + 1))));
    };
    Room *best = nullptr;
    for (Room &room : rooms)
      if (room.freeAfter < value.first &&
          (!best || misfit(room) < misfit(*best)))
        best = &room;
    if (!best)
      best = &rooms.emplace_back();
    if (!llvm::is_contained(best->sizes, value.bytes))
      best->sizes.push_back(value.bytes);
    best->tenants.push_back(value.tensor);
    best->freeAfter = value.last;
    best->typical = std::max(best->typical, typical);
  }
  for (const Room &room : rooms) {
    Index size = 0;
    for (const Index &each : room.sizes)
      size = max(size, each);
    for (TensorId tenant : room.tenants)
      plan.offsets[tenant] = plan.bytes;
    plan.bytes = plan.bytes + size;
  }
}

/// Gives each value, in turn, the lowest offset that is free for all its life.
int64_t placeInOrder(ArrayRef<Lifetime *> values, size_t kernels) {
  std::vector<SmallVector<std::pair<int64_t, int64_t>, 4>> occupied(kernels);
  int64_t total = 0;
  for (Lifetime *value : values) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (unsigned kernel = value->first; kernel <= value->last; ++kernel)
      llvm::append_range(taken, occupied[kernel]);
    llvm::sort(taken);
    int64_t bytes = *value->bytes.constant(), offset = 0;
    for (auto [begin, end] : taken)
      if (begin < offset + bytes)
        offset = std::max(offset, end);
    value->offset = offset;
    for (unsigned kernel = value->first; kernel <= value->last; ++kernel)
      occupied[kernel].emplace_back(offset, offset + bytes);
    total = std::max(total, offset + bytes);
  }
  return total;
}

} // namespace

MemoryPlan planMemory(const Graph &graph, ArrayRef<Kernel> kernels,
                      function_ref<bool(TensorId)> needsRoom) {
  MemoryPlan plan;
  std::vector<Lifetime> values;
  DenseMap<TensorId, size_t> positions;
  for (auto [number, kernel] : llvm::enumerate(kernels)) {
    for (unsigned stage : kernel.stages)
      for (TensorId read : graph.stages[stage].tensorsRead())
        if (positions.count(read))
          values[positions[read]].last = number;
    TensorId id = graph.stages[kernel.stages.back()].result;
    if (graph.tensors[id].role == Tensor::Part)
      id = graph.tensors[id].whole;
    if (!needsRoom(id) || positions.contains(id))
      continue;
    const Tensor &tensor = graph.tensors[id];
    Index lines = ceilDiv(tensor.layout.size * tensor.elementBytes(),
                          Target::cacheLineBytes);
    positions[id] = values.size();
    values.push_back({id, unsigned(number), unsigned(number),
                      lines * Target::cacheLineBytes});
  }

  std::vector<Lifetime *> fixed;
  std::vector<int64_t> live(kernels.size());
  for (Lifetime &value : values)
    if (std::optional<int64_t> bytes = value.bytes.constant()) {
      fixed.push_back(&value);
      for (unsigned kernel = value.first; kernel <= value.last; ++kernel)
        plan.peakLiveBytes =
            std::max(plan.peakLiveBytes, live[kernel] += *bytes);
    }

  // No one order is always best: largest first, or those of the fullest moment.
  auto bySize = fixed, byPressure = fixed;
  auto size = [](const Lifetime *value) {
    return std::pair(-*value->bytes.constant(), value->first);
  };
  auto pressure = [&](const Lifetime *value) {
    return std::pair(
        -*std::max_element(&live[value->first], &live[value->last] + 1),
        size(value));
  };
  llvm::sort(bySize, [&](auto *a, auto *b) { return size(a) < size(b); });
  llvm::sort(byPressure,
             [&](auto *a, auto *b) { return pressure(a) < pressure(b); });
  bool sizeWins = placeInOrder(bySize, kernels.size()) <=
                  placeInOrder(byPressure, kernels.size());
  plan.arenaBytes =
      placeInOrder(sizeWins ? bySize : byPressure, kernels.size());
  for (const Lifetime *value : fixed)
    plan.offsets[value->tensor] = value->offset;
  plan.bytes = plan.arenaBytes;
  placeInRooms(graph, values, plan);
  return plan;
}

} // namespace tw
