// Valid programs of kinds that are seldom seen, each checked against the interpreter.
// RUN: for entry in $(sed -n 's/^func.func @\([a-z0-9]*\).*/\1/p' %s); do \
// RUN:   tilewright check %s --entry $entry || exit 1; done

func.func @realloc(%n: index, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %small = memref.alloc() : memref<1xf32>
  memref.store %x, %small[%c0] : memref<1xf32>
  %grown = memref.realloc %small(%n) : memref<1xf32> to memref<?xf32>
  %y = memref.load %grown[%c0] : memref<?xf32>
  memref.dealloc %grown : memref<?xf32>
  return %y : f32
}

func.func @gather(%x: tensor<8x3xf32>, %rows: tensor<5x1xindex>) -> tensor<5x3xf32> {
  %y = tensor.gather %x[%rows] gather_dims([0]) : (tensor<8x3xf32>, tensor<5x1xindex>) -> tensor<5x3xf32>
  return %y : tensor<5x3xf32>
}

func.func @scatter(%x: tensor<8x3xf32>, %part: tensor<2x1x3xf32>) -> tensor<8x3xf32> {
  %rows = arith.constant dense<[[6], [1]]> : tensor<2x1xi32>
  %y = tensor.scatter %part into %x[%rows] scatter_dims([0]) unique
    : (tensor<2x1x3xf32>, tensor<8x3xf32>, tensor<2x1xi32>) -> tensor<8x3xf32>
  return %y : tensor<8x3xf32>
}

func.func @bitcast(%x: tensor<8xi32>) -> tensor<8xf32> {
  %y = tensor.bitcast %x : tensor<8xi32> to tensor<8xf32>
  return %y : tensor<8xf32>
}

func.func @halfmath(%x: tensor<8xf16>, %b: tensor<8xbf16>) -> (tensor<8xf16>, tensor<8xbf16>) {
  %y = math.cbrt %x : tensor<8xf16>
  %z = math.erfc %b : tensor<8xbf16>
  return %y, %z : tensor<8xf16>, tensor<8xbf16>
}

func.func @sincos(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %s, %c = math.sincos %x : tensor<8xf32>
  return %s, %c : tensor<8xf32>, tensor<8xf32>
}

func.func @select(%c: i1, %x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %s = arith.select %c, %x, %y : tensor<8xf32>
  return %s : tensor<8xf32>
}

func.func @bools(%x: tensor<37xi1>, %y: tensor<37xi1>, %i: tensor<i1>) -> (tensor<37xi1>, tensor<i1>) {
  %s = arith.xori %x, %y : tensor<37xi1>
  %r = linalg.reduce { arith.xori } ins(%s : tensor<37xi1>) outs(%i : tensor<i1>) dimensions = [0]
  return %s, %r : tensor<37xi1>, tensor<i1>
}

func.func @unsigned(%x: tensor<3x5xui8>, %e: tensor<5x3xui8>) -> tensor<5x3xui8> {
  %t = linalg.transpose ins(%x : tensor<3x5xui8>) outs(%e : tensor<5x3xui8>) permutation = [1, 0]
  return %t : tensor<5x3xui8>
}

func.func @quant(%a: tensor<5x7xi8>, %b: tensor<7x9xi8>, %z: i32, %c: tensor<5x9xi32>) -> tensor<5x9xi32> {
  %r = linalg.quantized_matmul ins(%a, %b, %z, %z : tensor<5x7xi8>, tensor<7x9xi8>, i32, i32) outs(%c : tensor<5x9xi32>) -> tensor<5x9xi32>
  return %r : tensor<5x9xi32>
}

func.func @rng(%c: tensor<5x9xf32>, %s: i32) -> tensor<5x9xf32> {
  %lo = arith.constant 0.0 : f64
  %hi = arith.constant 1.0 : f64
  %r = linalg.fill_rng_2d ins(%lo, %hi, %s : f64, f64, i32) outs(%c : tensor<5x9xf32>) -> tensor<5x9xf32>
  return %r : tensor<5x9xf32>
}

func.func @mapped(%a: tensor<5xf32>, %b: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %r = linalg.map { arith.subf } ins(%a, %b : tensor<5xf32>, tensor<5xf32>) outs(%a : tensor<5xf32>)
  %e = linalg.elementwise kind=#linalg.elementwise_kind<div> ins(%r, %b : tensor<5xf32>, tensor<5xf32>) outs(%a : tensor<5xf32>) -> tensor<5xf32>
  return %r, %e : tensor<5xf32>, tensor<5xf32>
}

func.func @nested(%x: tensor<9xf32>) -> tensor<9xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : tensor<9xf32>) {
  ^bb0(%e: f32):
    %z = arith.constant 0.0 : f32
    %p = arith.cmpf ogt, %e, %z : f32
    %y = scf.if %p -> f32 { %l = math.log %e : f32
      scf.yield %l : f32 } else { scf.yield %z : f32 }
    linalg.yield %y : f32
  } -> tensor<9xf32>
  return %r : tensor<9xf32>
}

func.func @cftensor(%c: i1, %x: tensor<9xf32>) -> tensor<9xf32> {
  cf.cond_br %c, ^a, ^b(%x : tensor<9xf32>)
^a:
  %y = arith.addf %x, %x : tensor<9xf32>
  cf.br ^b(%y : tensor<9xf32>)
^b(%r: tensor<9xf32>):
  return %r : tensor<9xf32>
}

func.func @i4(%x: tensor<9xi8>) -> tensor<9xi8> {
  %y = arith.trunci %x : tensor<9xi8> to tensor<9xi4>
  %z = arith.extsi %y : tensor<9xi4> to tensor<9xi8>
  return %z : tensor<9xi8>
}

func.func @stale(%x: tensor<4xf32>, %v: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %b = bufferization.alloc_tensor() copy(%x) : tensor<4xf32>
  %y = tensor.insert %v into %b[%c0] : tensor<4xf32>
  return %y, %x : tensor<4xf32>, tensor<4xf32>
}

// A value that one graph hands to another is not overwritten in between.
func.func @handed(%x: tensor<4xf32>, %v: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %sum = linalg.add ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  %changed = tensor.insert %v into %sum[%c0] : tensor<4xf32>
  return %sum, %changed : tensor<4xf32>, tensor<4xf32>
}

func.func @residual(%a: tensor<9xf64>, %b: tensor<9xf64>) -> tensor<9xf64> {
  %product = arith.mulf %a, %b : tensor<9xf64>
  %negated = arith.negf %product : tensor<9xf64>
  %lost = math.fma %a, %b, %negated : tensor<9xf64>
  return %lost : tensor<9xf64>
}

func.func @switch(%n: index) -> i32 {
  %c32 = arith.constant 32 : index
  %high = arith.shli %n, %c32 : index
  %r = scf.index_switch %high -> i32
  case 0 {
    %one = arith.constant 1 : i32
    scf.yield %one : i32
  }
  default {
    %two = arith.constant 2 : i32
    scf.yield %two : i32
  }
  return %r : i32
}

func.func @shifted(%x: memref<64xf32>) {
  %from = memref.subview %x[0] [61] [1] : memref<64xf32> to memref<61xf32, strided<[1]>>
  %to = memref.subview %x[1] [61] [1] : memref<64xf32> to memref<61xf32, strided<[1], offset: 1>>
  memref.copy %from, %to : memref<61xf32, strided<[1]>> to memref<61xf32, strided<[1], offset: 1>>
  return
}

func.func @signs(%x: tensor<8xui8>, %m: memref<8xui8>) -> tensor<8xui8> {
  %plain = builtin.unrealized_conversion_cast %x : tensor<8xui8> to tensor<8xi8>
  %square = arith.muli %plain, %plain : tensor<8xi8>
  %y = builtin.unrealized_conversion_cast %square : tensor<8xi8> to tensor<8xui8>
  %same = builtin.unrealized_conversion_cast %m : memref<8xui8> to memref<8xi8>
  linalg.add ins(%same, %same : memref<8xi8>, memref<8xi8>) outs(%same : memref<8xi8>)
  return %y : tensor<8xui8>
}

func.func @affineloop(%x: tensor<8xf32>) -> tensor<8xf32> {
  %none = ub.poison : tensor<8xf32>
  %y = affine.for %i = 0 to 3 iter_args(%t = %x) -> tensor<8xf32> {
    %next = linalg.add ins(%t, %x : tensor<8xf32>, tensor<8xf32>) outs(%none : tensor<8xf32>) -> tensor<8xf32>
    affine.yield %next : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

func.func @oddpack(%x: tensor<5x3x7xi64>) -> (tensor<7x3x1x4x2xi64>, tensor<5x3x7xi64>) {
  %narrow = arith.trunci %x : tensor<5x3x7xi64> to tensor<5x3x7xi48>
  %padding = arith.constant 9 : i48
  %e = tensor.empty() : tensor<7x3x1x4x2xi48>
  %packed = linalg.pack %narrow padding_value(%padding : i48) outer_dims_perm = [2, 0, 1] inner_dims_pos = [1, 0]
    inner_tiles = [4, 2] into %e : tensor<5x3x7xi48> -> tensor<7x3x1x4x2xi48>
  %back = linalg.unpack %packed outer_dims_perm = [2, 0, 1] inner_dims_pos = [1, 0] inner_tiles = [4, 2]
    into %narrow : tensor<7x3x1x4x2xi48> -> tensor<5x3x7xi48>
  %y = arith.extsi %packed : tensor<7x3x1x4x2xi48> to tensor<7x3x1x4x2xi64>
  %z = arith.extsi %back : tensor<5x3x7xi48> to tensor<5x3x7xi64>
  return %y, %z : tensor<7x3x1x4x2xi64>, tensor<5x3x7xi64>
}

func.func @maskedmax(%x: tensor<1x4xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %start = arith.constant dense<-2.0> : vector<4xf32>
  %v = vector.transfer_read %x[%c0, %c0], %zero : tensor<1x4xf32>, vector<1x4xf32>
  %some = vector.constant_mask [1, 2] : vector<1x4xi1>
  %most = vector.mask %some { vector.multi_reduction <maximumf>, %v, %start [0] : vector<1x4xf32> to vector<4xf32> }
    : vector<1x4xi1> -> vector<4xf32>
  %sum = vector.reduction <add>, %most : vector<4xf32> into f32
  return %sum : f32
}

func.func @softmaxshift(%x: memref<3x9xf32>) {
  %from = memref.subview %x[0, 0] [3, 8] [1, 1] : memref<3x9xf32> to memref<3x8xf32, strided<[9, 1]>>
  %to = memref.subview %x[0, 1] [3, 8] [1, 1] : memref<3x9xf32> to memref<3x8xf32, strided<[9, 1], offset: 1>>
  linalg.softmax dimension(1) ins(%from : memref<3x8xf32, strided<[9, 1]>>)
    outs(%to : memref<3x8xf32, strided<[9, 1], offset: 1>>)
  return
}

func.func @power(%base: index, %exponent: index) -> index {
  %r = math.ipowi %base, %exponent : index
  return %r : index
}

func.func @nibbles(%i: index) -> i32 {
  %table = arith.constant dense_resource<nibbles> : tensor<8xi4>
  %entry = tensor.extract %table[%i] : tensor<8xi4>
  %r = arith.extsi %entry : i4 to i32
  return %r : i32
}

{-# dialect_resources: { builtin: { nibbles: "0x01000000010F0207080C0305" } } #-}
