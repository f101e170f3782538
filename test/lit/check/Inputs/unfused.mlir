// Whether the softmax would join the last product depends on the machine.
module attributes {tilewright.schedule = {version = 1, kernels = {"matmul_1" = {fuse = []}}}} {}
