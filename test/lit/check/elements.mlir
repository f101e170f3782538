// Elements other than plain numbers, and buffers seen as another type, each checked against the interpreter.
// RUN: for entry in $(sed -n 's/^func.func @\([a-z0-9]*\).*/\1/p' %s); do \
// RUN:   tilewright check %s --entry $entry || exit 1; done

func.func @wide(%x: tensor<9xi64>, %y: tensor<9xi64>) -> (tensor<9xi64>, tensor<9xi64>, tensor<9xf64>) {
  %big = arith.constant dense<0x1234567890ABCDEF0FEDCBA987654321F> : tensor<9xi200>
  %odd = arith.constant dense<0x10000000000000061> : tensor<9xi200>
  %a = arith.extsi %x : tensor<9xi64> to tensor<9xi200>
  %b = arith.extui %y : tensor<9xi64> to tensor<9xi200>
  %p = arith.muli %a, %big : tensor<9xi200>
  %s = arith.addi %p, %b : tensor<9xi200>
  %q = arith.floordivsi %s, %odd : tensor<9xi200>
  %n = math.ctpop %s : tensor<9xi200>
  %low = arith.trunci %q : tensor<9xi200> to tensor<9xi64>
  %count = arith.trunci %n : tensor<9xi200> to tensor<9xi64>
  %real = arith.sitofp %s : tensor<9xi200> to tensor<9xf64>
  return %low, %count, %real : tensor<9xi64>, tensor<9xi64>, tensor<9xf64>
}

func.func @wide128(%x: i64, %f: f64) -> (i64, i64, f32, f64) {
  %scale = arith.constant 1.0e30 : f64
  %large = arith.mulf %f, %scale : f64
  %a = arith.fptosi %large : f64 to i128
  %b = arith.extui %x : i64 to i128
  %c3 = arith.constant 3 : i128
  %d = arith.ori %b, %c3 : i128
  %q = arith.divsi %a, %d : i128
  %r = arith.remui %a, %d : i128
  %q64 = arith.trunci %q : i128 to i64
  %r64 = arith.trunci %r : i128 to i64
  %single = arith.sitofp %a : i128 to f32
  %double = arith.uitofp %a : i128 to f64
  return %q64, %r64, %single, %double : i64, i64, f32, f64
}

func.func @wideloop() -> i64 {
  %from = arith.constant 0x20000000000000000 : i128
  %to = arith.constant 0x20000000000000009 : i128
  %step = arith.constant 2 : i128
  %sum = scf.for %i = %from to %to step %step iter_args(%total = %step) -> i128 : i128 {
    %next = arith.addi %total, %i : i128
    scf.yield %next : i128
  }
  %r = arith.trunci %sum : i128 to i64
  return %r : i64
}

func.func @indices(%x: index, %y: i32) -> (index, index, i1, i32) {
  %seven = index.constant 7
  %bits = index.sizeof
  %true = index.bool.constant true
  %a = index.casts %y : i32 to index
  %b = index.sub %x, %bits
  %c = index.floordivs %b, %seven
  %d = index.maxu %a, %b
  %e = index.shru %d, %seven
  %less = index.cmp ult(%a, %b)
  %flag = arith.xori %less, %true : i1
  %narrow = index.castu %c : index to i32
  return %c, %e, %flag, %narrow : index, index, i1, i32
}

func.func private @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}
func.func private @square(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}
func.func @indirect(%which: i1, %x: f32) -> f32 {
  %a = func.constant @twice : (f32) -> f32
  %b = func.constant @square : (f32) -> f32
  %f = arith.select %which, %a, %b : (f32) -> f32
  %y = func.call_indirect %f(%x) : (f32) -> f32
  return %y : f32
}

func.func @addresses(%x: memref<8xf32>, %y: memref<8xf32>) -> (i1, i1) {
  %part = memref.subview %x[2] [3] [1] : memref<8xf32> to memref<3xf32, strided<[1], offset: 2>>
  %a = memref.extract_aligned_pointer_as_index %x : memref<8xf32> -> index
  %b = memref.extract_aligned_pointer_as_index %y : memref<8xf32> -> index
  %c = memref.extract_aligned_pointer_as_index %part : memref<3xf32, strided<[1], offset: 2>> -> index
  %other = arith.cmpi eq, %a, %b : index
  %same = arith.cmpi eq, %a, %c : index
  return %other, %same : i1, i1
}

func.func @vectors(%x: memref<3x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %whole = vector.type_cast %x : memref<3x4xf32> to memref<vector<3x4xf32>>
  %rows = vector.type_cast %whole : memref<vector<3x4xf32>> to memref<3xvector<4xf32>>
  %row = memref.load %rows[%c1] : memref<3xvector<4xf32>>
  %spare = memref.alloc() : memref<3xvector<4xf32>>
  linalg.fill ins(%row : vector<4xf32>) outs(%spare : memref<3xvector<4xf32>>)
  linalg.map { arith.mulf } ins(%rows, %spare : memref<3xvector<4xf32>>, memref<3xvector<4xf32>>)
    outs(%rows : memref<3xvector<4xf32>>)
  vector.store %row, %rows[%c0] : memref<3xvector<4xf32>>, vector<4xf32>
  %all = memref.load %whole[] : memref<vector<3x4xf32>>
  %negated = arith.negf %all : vector<3x4xf32>
  memref.store %negated, %whole[] : memref<vector<3x4xf32>>
  return
}

func.func @unaligned(%x: memref<33xf32>) {
  %bytes = memref.alloc() : memref<136xi8>
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %all = memref.view %bytes[%c0][] : memref<136xi8> to memref<33xf32>
  memref.copy %x, %all : memref<33xf32> to memref<33xf32>
  %rest = memref.view %bytes[%c4][] : memref<136xi8> to memref<32xf32>
  %cast = vector.type_cast %rest : memref<32xf32> to memref<vector<32xf32>>
  %v = memref.load %cast[] : memref<vector<32xf32>>
  %w = arith.mulf %v, %v : vector<32xf32>
  memref.store %w, %cast[] : memref<vector<32xf32>>
  memref.copy %all, %x : memref<33xf32> to memref<33xf32>
  return
}

func.func @vectortensor(%x: tensor<4xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %v = vector.transfer_read %x[%c0], %zero : tensor<4xf32>, vector<3xf32>
  %w = arith.mulf %v, %v : vector<3xf32>
  %e = tensor.empty() : tensor<5xvector<3xf32>>
  %all = linalg.fill ins(%v : vector<3xf32>) outs(%e : tensor<5xvector<3xf32>>) -> tensor<5xvector<3xf32>>
  %t = tensor.insert %w into %all[%c2] : tensor<5xvector<3xf32>>
  %one = tensor.empty() : tensor<vector<3xf32>>
  %init = tensor.insert %w into %one[] : tensor<vector<3xf32>>
  %sum = linalg.reduce { arith.addf } ins(%t : tensor<5xvector<3xf32>>) outs(%init : tensor<vector<3xf32>>) dimensions = [0]
  %lanes = tensor.extract %sum[] : tensor<vector<3xf32>>
  %r = vector.reduction <add>, %lanes : vector<3xf32> into f32
  return %r : f32
}

func.func @buffers(%x: memref<8xf32>, %y: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %table = memref.alloc() : memref<2xmemref<8xf32>>
  memref.store %x, %table[%c0] : memref<2xmemref<8xf32>>
  memref.store %y, %table[%c1] : memref<2xmemref<8xf32>>
  scf.for %i = %c0 to %c2 step %c1 {
    %each = memref.load %table[%i] : memref<2xmemref<8xf32>>
    linalg.add ins(%x, %y : memref<8xf32>, memref<8xf32>) outs(%each : memref<8xf32>)
  }
  return
}

func.func @retype(%bytes: memref<64xi8>, %x: memref<2x4xf32>, %halves: memref<14xi16>) {
  %c8 = arith.constant 8 : index
  %c10 = arith.constant 10 : index
  %reals = memref.view %bytes[%c8][] : memref<64xi8> to memref<2x4xf32>
  %words = memref.view %bytes[%c8][] : memref<64xi8> to memref<8xi32>
  %shorts = memref.view %bytes[%c10][] : memref<64xi8> to memref<14xi16>
  linalg.copy ins(%x : memref<2x4xf32>) outs(%reals : memref<2x4xf32>)
  %odd = memref.reinterpret_cast %words to offset: [1], sizes: [4], strides: [2]
    : memref<8xi32> to memref<4xi32, strided<[2], offset: 1>>
  %one = arith.constant 0x3F800000 : i32
  linalg.fill ins(%one : i32) outs(%odd : memref<4xi32, strided<[2], offset: 1>>)
  memref.copy %shorts, %halves : memref<14xi16> to memref<14xi16>
  linalg.add ins(%reals, %x : memref<2x4xf32>, memref<2x4xf32>) outs(%x : memref<2x4xf32>)
  return
}

func.func @padded(%bytes: memref<128xi8>) -> (i32, i16, i64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %triples = memref.view %bytes[%c0][] : memref<128xi8> to memref<4xi24>
  %vectors = memref.view %bytes[%c0][] : memref<128xi8> to memref<2xvector<2x3xi16>>
  %wide = memref.view %bytes[%c0][] : memref<128xi8> to memref<2xi320>
  %a = memref.load %triples[%c1] : memref<4xi24>
  %v = memref.load %vectors[%c1] : memref<2xvector<2x3xi16>>
  %w = memref.load %wide[%c1] : memref<2xi320>
  %a32 = arith.extsi %a : i24 to i32
  %lane = vector.extract %v[1, 2] : i16 from vector<2x3xi16>
  %low = arith.trunci %w : i320 to i64
  return %a32, %lane, %low : i32, i16, i64
}
