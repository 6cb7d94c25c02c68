"""Run by CPython and by MicroPython in a folder with m.py and rows.bin: prints the bits of all that m.py answers."""

import binascii
import struct
import sys

sys.path.insert(0, ".")
m = __import__("m")


def bits(value):
    if isinstance(value, float):
        return binascii.hexlify(struct.pack("<d", value)).decode()
    if isinstance(value, (list, tuple)):
        return "[" + " ".join(bits(entry) for entry in value) + "]"
    if isinstance(value, (int, str)) or value is None:
        return str(value)
    return bits(sorted(value.__dict__.items()))


with open("rows.bin", "rb") as file:
    layout = "<" + str(m.N_FEATURES) + "d"
    data, size = file.read(), struct.calcsize(layout)
rows = [struct.unpack(layout, data[start : start + size]) for start in range(0, len(data), size)]

print("self test", m.self_test() == m.OK)
predict = getattr(m, "predict", None) or m.predict_corrected
for x in rows:
    print(bits(m.encode(x)), m.classify(x) if hasattr(m, "classify") else "")
    try:
        result = predict(x)
        print("result", bits(result), bool(m.is_certain(x, result)))
    except ValueError as error:
        print(str(error).split(" is ")[0], str(error).split(", which")[1][:18])
try:
    predict([])
except ValueError as error:
    print(error)

if hasattr(m, "stream_add"):
    stream = m.stream_begin()
    for x in rows[:3] + rows[-3:]:
        for start in range(0, m.N_FEATURES, m.N_CHANNELS):
            result = m.stream_add(stream, x[start : start + m.N_CHANNELS])
            if result:
                print(bits(result), bool(m.stream_is_certain(stream, result)))

run = m.run_begin() if hasattr(m, "predict") else m.run_begin(rows)
for x in rows:
    print(bits(m.run_add(run, x)))
print(m.run_finish(run), bits(run))
