// A function that is not inlined takes and returns slices that are not dense.
// RUN: tilewright check %s --entry main --shape 9x7

func.func private @halve(%x: tensor<?x?xf32>, %rows: index, %columns: index) -> tensor<?x?xf32> attributes {no_inline} {
  %y = tensor.extract_slice %x[0, 1] [%rows, %columns] [2, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %part = tensor.extract_slice %x[1, 0] [%c4, %c4] [2, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  %y = call @halve(%part, %c2, %c2) : (tensor<?x?xf32>, index, index) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
