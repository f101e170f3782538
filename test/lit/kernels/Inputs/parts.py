"""Prints functions that build a tensor from 40 parts."""

COUNT = 40
ROW = "tensor<2x24xf32>"


def steps(kind):
    return "".join(f"%v{n + 1} = math.cos %v{n} : {kind}\n" for n in range(COUNT))


def joined(name, kind, axis, whole):
    parts = ", ".join(f"%v{n}" for n in range(COUNT))
    print(f"func.func @{name}(%v0: {kind}) -> {whole} {{\n{steps(kind)}")
    print(f"%all = tensor.concat dim({axis}) {parts} : ({', '.join([kind] * COUNT)}) -> {whole}")
    print(f"%r = arith.mulf %all, %all : {whole}\nreturn %r : {whole}\n}}")


def inserted(name, step):
    whole = f"tensor<{step * COUNT + 3}x25xf32>"
    print(f"func.func @{name}(%v0: {ROW}) -> {whole} {{\n%t0 = arith.constant dense<7.0> : {whole}")
    for n in range(COUNT):
        print(f"%v{n + 1} = math.cos %v{n} : {ROW}")
        print(f"%t{n + 1} = tensor.insert_slice %v{n} into %t{n}[{step * n}, 1] [2, 24] [1, 1] : {ROW} into {whole}")
    print(f"return %t{COUNT} : {whole}\n}}")


joined("joined", ROW, 1, f"tensor<2x{24 * COUNT}xf32>")
joined("images", "tensor<1x17x3x3xf32>", 1, f"tensor<1x{17 * COUNT}x3x3xf32>")
joined("dynamic", "tensor<?x?xf32>", 1, "tensor<?x?xf32>")
inserted("inserted", 2)
inserted("overlapping", 1)
