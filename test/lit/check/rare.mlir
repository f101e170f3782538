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
