// Ranked and complex printers, and the verifiers, print what they print under mlir-runner.
// RUN: tilewright run %s | sed 's/0x[0-9a-f]*//' > %t.ours
// RUN: mlir-opt %s -convert-complex-to-llvm -test-lower-to-llvm | mlir-runner --entry-point-result=void \
// RUN:   --shared-libs=$(llvm-config --libdir)/libmlir_runner_utils.so \
// RUN:   --shared-libs=$(llvm-config --libdir)/libmlir_c_runner_utils.so | sed 's/0x[0-9a-f]*//' > %t.stock
// RUN: diff %t.ours %t.stock
// RUN: tilewright check %s

!pair = memref<2x2xf32>
func.func private @printMemref2dF32(!pair) attributes {llvm.emit_c_interface}
func.func private @printMemref1dI32(memref<3xi32>) attributes {llvm.emit_c_interface}
func.func private @printMemrefC32(memref<*xcomplex<f32>>) attributes {llvm.emit_c_interface}
func.func private @printMemrefVector4x4xf32(memref<1x1xvector<4x4xf32>>) attributes {llvm.emit_c_interface}
func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 attributes {llvm.emit_c_interface}

memref.global "private" constant @found : !pair = dense<[[1.0, 2.0], [3.0, 4.0]]>
memref.global "private" constant @wanted : !pair = dense<[[1.0, 2.5], [3.0000002, 5.0]]>
memref.global "private" constant @row : memref<1x4xf32> = dense<1.0>
memref.global "private" constant @counts : memref<3xi32> = dense<[7, -8, 9]>

func.func @verify(%a: memref<*xf32>, %b: memref<*xf32>) {
  %count = call @verifyMemRefF32(%a, %b) : (memref<*xf32>, memref<*xf32>) -> i64
  vector.print %count : i64
  return
}

func.func @main() {
  %found = memref.get_global @found : !pair
  call @printMemref2dF32(%found) : (!pair) -> ()
  %counts = memref.get_global @counts : memref<3xi32>
  call @printMemref1dI32(%counts) : (memref<3xi32>) -> ()

  %zero = arith.constant 0 : index
  %number = complex.constant [1.5 : f32, -2.0 : f32] : complex<f32>
  %cell = memref.alloca() : memref<1xcomplex<f32>>
  memref.store %number, %cell[%zero] : memref<1xcomplex<f32>>
  %any = memref.cast %cell : memref<1xcomplex<f32>> to memref<*xcomplex<f32>>
  call @printMemrefC32(%any) : (memref<*xcomplex<f32>>) -> ()

  %lanes = arith.constant dense<0.25> : vector<4x4xf32>
  %block = memref.alloca() : memref<1x1xvector<4x4xf32>>
  memref.store %lanes, %block[%zero, %zero] : memref<1x1xvector<4x4xf32>>
  call @printMemrefVector4x4xf32(%block) : (memref<1x1xvector<4x4xf32>>) -> ()

  %wanted = memref.get_global @wanted : !pair
  %row = memref.get_global @row : memref<1x4xf32>
  %a = memref.cast %found : !pair to memref<*xf32>
  %b = memref.cast %wanted : !pair to memref<*xf32>
  %c = memref.cast %row : memref<1x4xf32> to memref<*xf32>
  call @verify(%a, %a) : (memref<*xf32>, memref<*xf32>) -> ()
  call @verify(%a, %b) : (memref<*xf32>, memref<*xf32>) -> ()
  call @verify(%a, %c) : (memref<*xf32>, memref<*xf32>) -> ()
  return
}
