"""Writes and prints small .npy files without NumPy.

npy.py FILE DTYPE SHAPE VALUE...   writes, as in: npy.py a.npy f4 2,2 1 2 3 4
npy.py FILE                        prints the dtype, the shape and the values
"""

import ast
import struct
import sys
from pathlib import Path

CODES = {"f2": "e", "f4": "f", "f8": "d", "i1": "b", "i4": "i", "i8": "q", "b1": "?"}

path = Path(sys.argv[1])
if len(sys.argv) == 2:
    data = path.read_bytes()
    end = 10 + struct.unpack_from("<H", data, 8)[0]
    fields = ast.literal_eval(data[10:end].decode())
    values = struct.iter_unpack("<" + CODES[fields["descr"][1:]], data[end:])
    print(fields["descr"], fields["shape"], *(value for (value,) in values))
else:
    dtype, shape, *numbers = sys.argv[2:]
    header = f"{{'descr': '<{dtype}', 'fortran_order': False, 'shape': ({shape},)}}\n".encode()
    body = struct.pack(f"<{len(numbers)}{CODES[dtype]}", *map(ast.literal_eval, numbers))
    path.write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + body)
