"""From a file, packed or not, to its text."""

import bz2
import gzip
import hashlib
import lzma
import os

import pytest

import detour as dt
from detour._base.checksums import noting_checksums
from detour._base.files import read_text

TEXT = "name,time (µs)\nMüller,2\n"
PACKINGS = [gzip.compress, bz2.compress, lzma.compress]
SHAPES = ["{}", "1 {}\n", "time ({})\n1\n", 'a="{}"\n', "{0}{0},1\n2,3\n", "# coding: utf-16\n{}"]
WESTERN = ["µs", "Müller", "é", "€", "\xa0", "Å", "°", "’", "a"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="file"):
        (tmp_path / name).write_bytes(content)
        return read_text(tmp_path / name)

    return read


@pytest.mark.parametrize("shape", SHAPES)
def test_short_utf8_is_never_taken_for_anything_else(read, shape):
    for word in (*WESTERN, "μs", "海洋", "Жук", "😀", "\x1b[0m", "\x1a", "+AGE-", "GIF89a"):
        text = shape.format(word)
        assert read(text.encode()) == read(text.encode("utf-8-sig")) == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("shape", SHAPES)
def test_short_files_from_windows_keep_their_letters(read, shape, encoding):
    for text in map(shape.format, WESTERN):
        assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_sign_of_the_encoding_may_come_last(read, encoding):
    text = "1,2\n" * 10**6 + TEXT
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("name", ["file", "file.gz", "file.xz"])
@pytest.mark.parametrize("pack", [bytes, *PACKINGS])
def test_the_content_tells_the_packing_and_gives_the_checksum(read, tmp_path, pack, name):
    content = pack(TEXT.encode())
    with noting_checksums() as noted:
        assert read(content, name) == TEXT
    assert noted == {str(tmp_path / name): f"sha256:{hashlib.sha256(content).hexdigest()}"}
    assert read(content, name) == TEXT


@pytest.mark.parametrize("pack", [bytes, *PACKINGS])
def test_a_pipe_is_read(tmp_path, pack):
    out, into = os.pipe()
    os.write(into, pack(TEXT.encode()))
    os.close(into)
    assert read_text(tmp_path / f"/dev/fd/{out}") == TEXT
    os.close(out)


@pytest.mark.parametrize("pack", PACKINGS)
def test_damaged_packing_is_named(read, pack):
    whole = pack(TEXT.encode() * 99)
    for content in (whole[:-9], whole[:8], whole[:14] + b"\xff" * 9 + whole[23:]):
        with pytest.raises(dt.DetourError, match="file: its compression is damaged"):
            read(content)


@pytest.mark.parametrize("pack", PACKINGS)
def test_unpacking_stops_at_the_limit(read, pack):
    with pytest.raises(dt.DetourError, match="over 16 MiB"):
        read(pack(bytes(2**20)) * 2**14)


def test_a_mark_is_dropped_from_a_file_that_was_continued_on_windows(read):
    assert read("1 2\n".encode("utf-8-sig") + "# café\n".encode("cp1252")) == "1 2\n# café\n"


@pytest.mark.parametrize("control", ["\x1b[1m", "\x1a"])
def test_a_control_character_does_not_cost_a_short_file_its_letters(read, control):
    assert read((TEXT + control).encode("cp1252")) == TEXT + control
