// The ops that the random programs lack: LLVM's code and the interpreter agree.
// RUN: for entry in scalars tensors buffers control affine lanes accesses; do \
// RUN:   tilewright check %s --entry $entry || exit 1; done

func.func @scalars(%x: tensor<40xf32>, %n: tensor<40xi8>)
    -> (tensor<40xf32>, tensor<40xf32>, tensor<40xi8>, tensor<40xi8>, tensor<40xi1>) {
  %0 = math.asin %x : tensor<40xf32>
  %1 = math.sinh %0 : tensor<40xf32>
  %2 = math.atan2 %1, %x : tensor<40xf32>
  %3 = math.cbrt %2 : tensor<40xf32>
  %4 = math.erfc %3 : tensor<40xf32>
  %5 = math.copysign %4, %x : tensor<40xf32>
  %6 = math.fma %5, %x, %0 : tensor<40xf32>
  %7 = arith.uitofp %n : tensor<40xi8> to tensor<40xf32>
  %four = arith.constant dense<4.0> : tensor<40xf32>
  %8 = arith.divf %7, %four : tensor<40xf32>
  %9 = math.roundeven %8 : tensor<40xf32>
  %10 = math.round %8 : tensor<40xf32>
  %11 = arith.addf %9, %10 : tensor<40xf32>
  %12 = arith.remf %11, %four : tensor<40xf32>
  %13 = arith.fptoui %11 : tensor<40xf32> to tensor<40xi8>
  %low, %high = arith.mulsi_extended %n, %13 : tensor<40xi8>
  %sum, %carry = arith.addui_extended %low, %high : tensor<40xi8>, tensor<40xi1>
  %14 = math.cttz %sum : tensor<40xi8>
  %15 = arith.ceildivui %sum, %n : tensor<40xi8>
  return %6, %12, %14, %15, %carry
    : tensor<40xf32>, tensor<40xf32>, tensor<40xi8>, tensor<40xi8>, tensor<40xi1>
}

func.func @tensors(%x: tensor<2x3xf32>, %n: index) -> (tensor<3x2xf32>, tensor<?xindex>, tensor<2x3xf32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %shape = tensor.from_elements %c3, %c2 : tensor<2xindex>
  %reshaped = tensor.reshape %x(%shape) : (tensor<2x3xf32>, tensor<2xindex>) -> tensor<3x2xf32>
  %squares = tensor.generate %n {
  ^bb0(%i: index):
    %square = arith.muli %i, %i : index
    tensor.yield %square : index
  } : tensor<?xindex>
  %element = tensor.extract %x[%c1, %c2] : tensor<2x3xf32>
  %changed = tensor.insert %element into %x[%c1, %c1] : tensor<2x3xf32>
  return %reshaped, %squares, %changed : tensor<3x2xf32>, tensor<?xindex>, tensor<2x3xf32>
}

memref.global "private" @table : memref<3xi32> = dense<[10, 20, 30]>

func.func @buffers(%a: memref<2x3xi32, strided<[5, 1], offset: 2>>, %out: memref<3x2xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %bytes = memref.alloc() : memref<64xi8>
  %view = memref.view %bytes[%c8][] : memref<64xi8> to memref<3x2xi32>
  %turned = memref.transpose %a (i, j) -> (j, i)
    : memref<2x3xi32, strided<[5, 1], offset: 2>> to memref<3x2xi32, strided<[1, 5], offset: 2>>
  memref.copy %turned, %view : memref<3x2xi32, strided<[1, 5], offset: 2>> to memref<3x2xi32>
  memref.copy %view, %out : memref<3x2xi32> to memref<3x2xi32>
  memref.dealloc %bytes : memref<64xi8>
  %table = memref.get_global @table : memref<3xi32>
  %twenty = memref.load %table[%c1] : memref<3xi32>
  %flat = memref.reinterpret_cast %out to offset: [1], sizes: [2], strides: [3]
    : memref<3x2xi32> to memref<2xi32, strided<[3], offset: 1>>
  memref.store %twenty, %flat[%c1] : memref<2xi32, strided<[3], offset: 1>>
  %old = memref.atomic_rmw maxs %twenty, %a[%c0, %c1]
    : (i32, memref<2x3xi32, strided<[5, 1], offset: 2>>) -> i32
  return %old : i32
}

func.func private @factorial(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %done = arith.cmpi sle, %n, %one : i64
  cf.cond_br %done, ^exit(%one : i64), ^more
^more:
  %less = arith.subi %n, %one : i64
  %rest = call @factorial(%less) : (i64) -> i64
  %product = arith.muli %n, %rest : i64
  cf.br ^exit(%product : i64)
^exit(%result: i64):
  return %result : i64
}

func.func @control(%n: i64, %k: index, %x: tensor<6xi32>) -> (i64, index, tensor<6xi32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %limit = arith.constant 100000 : i64
  %start = call @factorial(%n) : (i64) -> i64
  %grown = scf.while (%v = %start) : (i64) -> i64 {
    %small = arith.cmpi slt, %v, %limit : i64
    scf.condition(%small) %v : i64
  } do {
  ^bb0(%v: i64):
    %twice = arith.addi %v, %v : i64
    scf.yield %twice : i64
  }
  %total = scf.parallel (%i) = (%c0) to (%k) step (%c2) init (%c2) -> index {
    %term = scf.index_switch %i -> index
    case 0 { scf.yield %k : index }
    default { scf.yield %i : index }
    scf.reduce(%term : index) {
    ^bb0(%a: index, %b: index):
      %sum = arith.addi %a, %b : index
      scf.reduce.return %sum : index
    }
  }
  %swapped = scf.forall (%i) in (2) shared_outs(%out = %x) -> tensor<6xi32> {
    %from = affine.apply affine_map<(i) -> (3 - 3 * i)>(%i)
    %half = tensor.extract_slice %x[%from] [3] [1] : tensor<6xi32> to tensor<3xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %half into %out[%i] [3] [2] : tensor<3xi32> into tensor<6xi32>
    }
  }
  return %grown, %total, %swapped : i64, index, tensor<6xi32>
}

func.func @affine(%a: memref<12xi32>, %n: index) -> (i32, index) {
  affine.for %i = 0 to min affine_map<()[n] -> (n + 6, 11)>()[%n] step 2 {
    affine.if affine_set<(i) : (i mod 4 == 0)>(%i) {
      %value = affine.load %a[11 - %i] : memref<12xi32>
      affine.store %value, %a[%i floordiv 2] : memref<12xi32>
    }
  }
  %most = affine.parallel (%i) = (1) to (12) reduce ("addi") -> i32 {
    %value = affine.load %a[%i] : memref<12xi32>
    affine.yield %value : i32
  }
  %digits:2 = affine.delinearize_index %n into (4, 2) : index, index
  %joined = affine.linearize_index [%digits#1, %digits#0] by (2, 9) : index
  return %most, %joined : i32, index
}

func.func @lanes(%x: memref<4x4xi32>, %out: memref<6x4xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %m = vector.transfer_read %x[%c0, %c0], %zero : memref<4x4xi32>, vector<4x4xi32>
  %a = vector.extract %m[1] : vector<4xi32> from vector<4x4xi32>
  %b = vector.shuffle %a, %a [7, 0, 2, 2] : vector<4xi32>, vector<4xi32>
  %outer = vector.outerproduct %a, %b, %m : vector<4xi32>, vector<4xi32>
  %turned = vector.transpose %outer, [1, 0] : vector<4x4xi32> to vector<4x4xi32>
  %product = vector.contract {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                       affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
    %m, %turned, %outer : vector<4x4xi32>, vector<4x4xi32> into vector<4x4xi32>
  %sums, %last = vector.scan <add>, %product, %a {inclusive = true, reduction_dim = 1}
    : vector<4x4xi32>, vector<4xi32>
  %woven = vector.interleave %last, %b : vector<4xi32> -> vector<8xi32>
  %two = vector.shape_cast %woven : vector<8xi32> to vector<2x4xi32>
  %whole = vector.broadcast %a : vector<4xi32> to vector<6x4xi32>
  %top = vector.insert_strided_slice %sums, %whole {offsets = [1, 0], strides = [1, 1]}
    : vector<4x4xi32> into vector<6x4xi32>
  vector.transfer_write %top, %out[%c0, %c0] : vector<6x4xi32>, memref<6x4xi32>
  vector.transfer_write %two, %x[%c2, %c2] : vector<2x4xi32>, memref<4x4xi32>
  %halves = vector.bitcast %last : vector<4xi32> to vector<8xi16>
  %wide = arith.extsi %halves : vector<8xi16> to vector<8xi32>
  %least = vector.reduction <minsi>, %wide : vector<8xi32> into i32
  return %least : i32
}

func.func @accesses(%x: memref<16xf32>, %grid: memref<3x5xf32>, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %nine = arith.constant 9.0 : f32
  %mask = vector.create_mask %n : vector<8xi1>
  %some = arith.constant dense<[true, false, true, true, false, false, true, false]> : vector<8xi1>
  %a = vector.load %x[%c8] : memref<16xf32>, vector<8xf32>
  %b = vector.maskedload %x[%c1], %mask, %a : memref<16xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  %steps = vector.step : vector<8xindex>
  %evens = arith.addi %steps, %steps : vector<8xindex>
  %c = vector.gather %x[%c1] [%evens], %some, %b
    : memref<16xf32>, vector<8xindex>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  %d = vector.fma %a, %b, %c : vector<8xf32>
  vector.compressstore %x[%c0], %some, %d : memref<16xf32>, vector<8xi1>, vector<8xf32>
  vector.maskedstore %x[%c8], %mask, %c : memref<16xf32>, vector<8xi1>, vector<8xf32>
  %columns = vector.transfer_read %grid[%c1, %c1], %nine
    {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<3x5xf32>, vector<2x4xf32>
  vector.transfer_write %columns, %grid[%c0, %c0] : vector<2x4xf32>, memref<3x5xf32>
  %sum = vector.mask %mask { vector.reduction <add>, %d, %nine : vector<8xf32> into f32 } : vector<8xi1> -> f32
  return %sum : f32
}
