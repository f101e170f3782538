func.func @accumulate(%a: memref<?xi32>, %total: memref<?xi32>) -> i32 {
  linalg.add ins(%a, %total : memref<?xi32>, memref<?xi32>) outs(%total : memref<?xi32>)
  %zero = arith.constant 0 : index
  %first = memref.load %total[%zero] : memref<?xi32>
  return %first : i32
}

func.func @positive(%n: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %holds = arith.cmpi sgt, %n, %zero : i32
  cf.assert %holds, "n must be positive"
  return %n : i32
}

func.func private @product(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %c = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>)
                     outs(%a : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %c : tensor<8x8xf32>
}

func.func @unfilled(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %empty = tensor.empty() : tensor<8x8xf32>
  %c = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>)
                     outs(%empty : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %c : tensor<8x8xf32>
}

func.func private @elsewhere(f32) -> f32
func.func @undefined(%x: f32) -> f32 {
  %y = call @elsewhere(%x) : (f32) -> f32
  return %y : f32
}

func.func @ones(%n: index) -> tensor<?x?xf32> {
  %one = arith.constant 1.0 : f32
  %ones = tensor.splat %one[%n, %n] : tensor<?x?xf32>
  return %ones : tensor<?x?xf32>
}

func.func @scratch(%n: index, %i: index, %j: index) -> f32 {
  %one = arith.constant 1.0 : f32
  %buffer = memref.alloc(%n, %n) : memref<?x?xf32>
  memref.store %one, %buffer[%i, %i] : memref<?x?xf32>
  %value = memref.load %buffer[%j, %j] : memref<?x?xf32>
  return %value : f32
}

func.func @halves(%x: tensor<2xbf16>, %y: f16, %flag: i1) -> (tensor<2xbf16>, f16, i1) {
  %sum = arith.addf %x, %x : tensor<2xbf16>
  %negated = arith.negf %y : f16
  return %sum, %negated, %flag : tensor<2xbf16>, f16, i1
}

func.func @divide(%a: i32, %b: i32) -> i32 {
  %quotient = arith.divsi %a, %b : i32
  return %quotient : i32
}

func.func @square(%flat: tensor<?xf32>, %side: index) -> tensor<?x?xf32> {
  %shape = tensor.from_elements %side, %side : tensor<2xindex>
  %square = tensor.reshape %flat(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %square : tensor<?x?xf32>
}
