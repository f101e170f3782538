#include "schedule/CostModel.h"
#include "graph/Segments.h"
#include "schedule/Overlay.h"
#include "schedule/SumOrder.h"
#include "schedule/Throughput.h"
#include <numeric>

namespace tw {
namespace {

uint64_t loopsMoving(const Box &box) {
  uint64_t loops = 0;
  for (const Span &span : box)
    span.offset.forEachVariable([&](int id) {
      if (id <= firstTileVariable)
        loops |= uint64_t(1) << (firstTileVariable - id) / 2;
    });
  return loops;
}

/// Whether `offset` is a multiple of `width` once the root's tiles are.
bool canStartAtPanel(const Index &offset, int64_t width, int64_t extent) {
  return llvm::all_of(llvm::seq(3), [&](int64_t tile) {
    int64_t start = offset.evaluate([&](int id) {
      return id <= firstTileVariable ? tile * width : (1 << 20) + 1;
    });
    return start % width == 0 || start >= extent;
  });
}

} // namespace

CostModel::CostModel(const Setting &setting, ArrayRef<unsigned> stages)
    : graph(setting.graph), target(setting.target),
      weightBytes(setting.weightBytes) {
  const Stage &root = graph.stages[stages.back()];
  Box tile;
  for (auto [loop, extent] : llvm::enumerate(root.extents)) {
    for (Regime regime : {Few, Typical, Many})
      rootExtents[regime].push_back(
          std::max<int64_t>(graph.typical(extent, regime), 1));
    tile.push_back(
        {Index::variable(offsetVariable(loop), {0, Bounds::infinity}),
         Index::variable(sizeVariable(loop), {1, Bounds::infinity})});
    if (extent == 1)
      tile.back() = {0, 1};
  }
  granules.assign(root.extents.size(), 1);
  if (const RegisterTile &own = setting.registerTiles[stages.back()];
      !own.reductionLoops.empty())
    granules[own.reductionLoops.front()] =
        outermostChunk(root, own).value_or(1);
  KernelNodes described = describeStages(graph, stages);
  Plan plan = planFusion(described.nodes, tile, {}, Sharing::BoundingTile);
  fusable = plan.unfused.empty() && plan.steps.size() == stages.size();
  addSteps(setting, stages, described, plan);
  if (fusable && setting.slidesTiles && maySlide(graph, target, stages))
    noteSlide(setting, stages, described, std::move(plan));
}

CostModel::LoopSet CostModel::loopsResizing(const Box &box) const {
  LoopSet loops = 0;
  for (const Span &span : box)
    for (unsigned loop : llvm::seq(rootExtents[Typical].size())) {
      auto sizeAt = [&](int64_t offset) {
        return span.size.evaluate([&](int id) -> int64_t {
          if (id > firstTileVariable)
            return graph.symbols[-1 - id].sizes[Typical];
          unsigned own = (firstTileVariable - id) / 2;
          return id == sizeVariable(own) ? 1 : own == loop ? offset : 0;
        });
      };
      if (span.size.uses(offsetVariable(loop)) &&
          sizeAt(0) != sizeAt(rootExtents[Typical][loop] - 1))
        loops |= LoopSet(1) << loop;
    }
  return loops;
}

void CostModel::addSteps(const Setting &setting, ArrayRef<unsigned> stages,
                         const KernelNodes &described, const Plan &plan) {
  const Stage &root = graph.stages[stages.back()];
  SmallVector<TensorId> touched;
  unsigned operands = 0;
  for (const Step &step : plan.steps) {
    const Stage &stage = graph.stages[stages[step.node]];
    const RegisterTile &registers = setting.registerTiles[stages[step.node]];
    const Node &node = described.nodes[step.node];
    StepModel model{&stage, &registers, sizesOf(step.tile),
                    loopsMoving(step.tile) | loopsResizing(step.tile)};
    // A producer that serves other steps too may run deeper, and so must this.
    for (std::optional<unsigned> source : step.sources)
      if (source)
        model.loops |= steps[*source].loops;
    auto addOperand = [&](TensorId tensor, const Access &access, bool isScratch,
                          bool isWritten) {
      Box box = footprint(access, step.tile);
      box.truncate(graph.tensors[tensor].shape.size());
      const Tensor &whole = graph.tensors[tensor];
      Operand &operand = model.operands.emplace_back(
          Operand{tensor, sizesOf(box), loopsMoving(box), isScratch, isWritten,
                  !isScratch && llvm::is_contained(touched, tensor), operands++,
                  double(whole.elementBytes())});
      for (Regime regime : {Few, Typical, Many}) {
        for (const Index &extent : whole.shape)
          operand.shapes[regime].push_back(graph.typical(extent, regime));
        operand.totalBytes[regime] =
            graph.typicalVolume(whole.shape, regime) * operand.elementBytes;
      }
    };
    for (auto [read, tensor] :
         llvm::zip_equal(node.reads, described.tensors[step.node]))
      addOperand(tensor, read.access, read.producer.has_value(), false);
    addOperand(stage.result, node.writes[0], &stage != &root, true);

    SmallVector<Expr> finish, updates;
    for (const Store &store : stage.stores)
      finish.push_back(store.value);
    for (const Accumulator &accumulator : stage.accumulators)
      finish.push_back(accumulator.init), updates.push_back(accumulator.update);
    model.bodyCycles = bodyCycles(target.costs, updates, registers.vectorLoop);
    model.finishCycles =
        bodyCycles(target.costs, finish, registers.vectorLoop,
                   stage.stores.size()) +
        target.costs.transposeCyclesPerVector * registers.transposes;
    steps.push_back(std::move(model));
    llvm::append_range(touched, described.tensors[step.node]);

    auto align = [&](unsigned loop, int64_t multiple) {
      LoopSet moving = loopsMoving({step.tile[loop]});
      if (llvm::popcount(moving) != 1)
        return;
      unsigned mover = llvm::countr_zero(moving);
      // One group may hold whole vectors of channels already.
      if (std::optional<Index> pace =
              step.tile[loop].offset.coefficientOf(offsetVariable(mover));
          pace && pace->constant())
        multiple /= std::gcd(multiple, *pace->constant());
      granules[mover] = std::lcm(granules[mover], multiple);
    };
    // Guards on strides make a footprint grow with its offset.
    for (const auto &read : node.reads)
      fusable &= !read.producer || !read.access.clamped ||
                 llvm::none_of(read.access.indices, nestingOf);
    // Along a join each tile would run different producers, in slivers.
    if (std::optional<Segments> segments = findSegments(graph, stage);
        segments && llvm::any_of(node.reads, [](const auto &read) {
          return read.producer && read.access.clamped;
        }))
      for (auto [loop, extent] : llvm::enumerate(rootExtents[Typical]))
        if (loopsMoving({step.tile[segments->loop]}) >> loop & 1)
          granules[loop] = std::lcm(granules[loop], extent);
    if (registers.columnOperand && &stage != &root &&
        graph.tensors[registers.columnOperand->id].layout.isBlocked())
      fusable &= canStartAtPanel(
          step.tile[*registers.vectorLoop].offset, registers.width(),
          graph.typical(stage.extents[*registers.vectorLoop]));
    if (registers.vectorLoop)
      align(*registers.vectorLoop,
            registers.columnOperand ? registers.width() : registers.lanes);
  }
  if (fusable)
    noteSharedScratch(setting, stages);
}

void CostModel::noteSharedScratch(const Setting &setting,
                                  ArrayRef<unsigned> stages) {
  for (const Overlay &overlay :
       findOverlays(graph, setting.registerTiles, stages))
    for (const Overlay::Product &product : overlay.products)
      steps[product.node].overlaid = overlay.operand;
  for (const Frame &frame : findFrames(graph, stages))
    steps[frame.padding].isFrame = true;
  for (unsigned node : findSkippedPaddings(graph, target, stages))
    steps[node].isSkipped = true;
}

void CostModel::noteSlide(const Setting &setting, ArrayRef<unsigned> stages,
                          const KernelNodes &described, Plan plan) {
  Box tile = plan.steps.back().tile;
  for (unsigned loop = 0; loop < steps.back().stage->parallelLoops; ++loop) {
    std::optional<Slide> slide =
        planSlide(graph, stages, described, plan, offsetVariable(loop),
                  tile[loop].offset - tile[loop].size);
    if (!slide)
      continue;
    for (auto [step, own] : llvm::zip_equal(plan.steps, slide->tiles))
      step.tile = own;
    auto model = std::make_shared<CostModel>(*this);
    model->steps.clear();
    model->addSteps(setting, stages, described, plan);
    for (const Slide::Kept &part : slide->kept)
      model->kept.emplace_back(
          product(sizesOf(part.box)) *
              graph.tensors[steps[part.node].stage->result].elementBytes(),
          part.runs);
    slidesAlong = loop;
    sliding = std::move(model);
    return;
  }
}

} // namespace tw
