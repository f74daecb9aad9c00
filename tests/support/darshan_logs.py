"""Writes small Darshan logs, in the layout of version 3.41."""

import struct
import zlib

_VERSIONS = {"POSIX": 4, "MPI-IO": 3, "STDIO": 2, "H5F": 3, "H5D": 2, "DFS": 1, "DAOS": 1}
_VERSIONS |= {"DXT_POSIX": 1, "BG/Q": 2}
_PLACES = 64
_HEADER = 48 + 20 * _PLACES


def _record(backend, module, fields):
    held = backend.ffi.new(backend._structdefs[module][:-1])
    held.base_rec.id, held.base_rec.rank = fields.get("file", 1), fields.get("rank", -1)
    if module == "DXT_POSIX":
        held.hostname = fields["host"].encode()
        return bytes(backend.ffi.buffer(held))
    if module == "BG/Q":
        held.counters[2] = fields["per_node"]
        return bytes(backend.ffi.buffer(held))
    if module == "H5D":
        held.base_rec.id, held.file_rec_id = 999, fields.get("file", 1)
    if module in ("DFS", "DAOS"):
        held.cont_uuid[0] = fields.get("container", 0)
    time = fields.get("time", 0)
    values = {"_BYTES_WRITTEN": fields.get("bytes", 0)}
    values |= {"_F_META_TIME": fields.get("all", time), "_F_SLOWEST_RANK_TIME": time}
    for array, names in (
        (held.counters, backend.counter_names(module)),
        (held.fcounters, backend.fcounter_names(module)),
    ):
        for index, name in enumerate(names):
            array[index] = next((v for end, v in values.items() if name.endswith(end)), 0)
    return bytes(backend.ffi.buffer(held))


def write_log(path, modules, *, ranks=4, start=1_700_000_000, runtime=100, partial=()):
    """`modules` has a list of records for each. A record is of all ranks unless it names one."""
    from darshan.backend import cffi_backend as backend

    job = struct.pack("<7q1024s", 0, start, 0, start + runtime, 0, ranks, 1, b"") + b"app\0"
    body = zlib.compress(job)
    names = zlib.compress(struct.pack("<Q", 1) + b"/out\0")
    regions, versions = [_HEADER + len(body), len(names)] + [0] * 2 * _PLACES, [0] * _PLACES
    body += names
    for module in sorted(modules, key=backend.mod_name_to_idx):
        index = backend.mod_name_to_idx(module)
        packed = zlib.compress(b"".join(_record(backend, module, r) for r in modules[module]))
        regions[2 + 2 * index : 4 + 2 * index] = _HEADER + len(body), len(packed)
        versions[index] = _VERSIONS[module]
        body += packed
    flags = sum(1 << backend.mod_name_to_idx(module) for module in partial)
    layout = f"<8sqqQ{len(regions)}Q{_PLACES}I"
    path.write_bytes(struct.pack(layout, b"3.41", 6567223, 0, flags, *regions, *versions) + body)
    return path
