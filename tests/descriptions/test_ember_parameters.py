"""Parameters for Firefly, Ember and the routers: what SST would misread is converted or refused."""

import pytest

import detour as dt
from detour._model.ember.parameters import combined, converted
from detour._model.ember.platforms import PLATFORMS


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (("nic.txDelay_ns", "1us"), ("nic.txDelay_ns", "1000")),
        (("nic.txdelay_NS", "010"), ("nic.txDelay_ns", "10")),
        (("nic.txDelay_ns", "1e3"), ("nic.txDelay_ns", "1000")),
        (("nic.packetSize", "2048"), ("nic.packetSize", "2048B")),
        (("os.ctrl.txSetupModParams.base", "0.5ps"), ("os.ctrl.txSetupModParams.base", "0.5ps")),
        (("nic.dmaBW_GBs", "100Gb/s"), ("nic.dmaBW_GBs", "12.5")),
        (("os.ctrl.shortMsgLength", "64KiB"), ("os.ctrl.shortMsgLength", "65536")),
        (
            ("ember.hermesParams.ctrlMsg.shortMsgLength", "12kB"),
            ("os.ctrl.shortMsgLength", "12000"),
        ),
        (
            ("os.functionSM.defaultEnterLatency", "30ns"),
            ("os.functionsm.defaultEnterLatency", "30000"),
        ),
        (
            ("os.ctrl.txSetupModParams.range.12", "1KiB-:0.1ns"),
            ("os.ctrl.txSetupModParams.range.12", "1024-:100ps"),
        ),
        (
            ("router.portcontrol.arbitration.qos_settings", "(30, -1)"),
            ("router.qos_settings", "[30,-1]"),
        ),
        (("ember.verboseMask", "0xff"), ("ember.verboseMask", "0xff")),
    ],
)
def test_a_value_is_converted_to_the_unit_that_sst_assumes(given, expected):
    assert converted(*given) == expected
    assert converted(*expected) == expected


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        (
            "nic.pakcetSize",
            "1",
            "nothing in SST reads 'nic.pakcetSize'. Did you mean 'nic.packetSize'",
        ),
        ("ember.shortMsgLength", "1", "nothing in SST reads"),
        ("ember.motif1.arg.count", "1", "nothing in SST reads"),
        ("nic.txDelay_ns", "1.5", "nic.txDelay_ns: .*whole number of nanoseconds"),
        ("nic.txDelay_ns", "3s", "whole number of nanoseconds from 0 to 2,147,483,647"),
        ("nic.txDelay_ns", "64KiB", "unknown unit"),
        ("nic.packetSize", "112kb", "is bits to SST"),
        ("nic.nic2host_lat", "150", "has no unit"),
        ("nic.maxPendingRecvPkts", "1k", "without a unit"),
        ("os.ctrl.txSetupModParams.range.0", "130ns", "no range with a time"),
        ("os.ctrl.txSetupModParams.range.0", "0-9:1ns-2ns", "only firefly.ScaleLatMod"),
        ("nic.txDelay_ns", "64KiB", r'Write a time like "100ms", "2.5us"\.$'),
        ("os.ctrl.txMemcpyModParams.op", "times", "Use one of: None, Mult, Linear"),
        ("os.ctrl.rxPostModParams.base", "1ns", "Also set os.ctrl.rxPostMod"),
        ("nic.simpleMemoryModel.memNumSlots", "4", "Also set nic.useSimpleMemoryModel"),
        ("os.ctrl.txMemcpyMod", "firefly.ScaleLatMod", "needs two sizes and two times"),
    ],
)
def test_what_nothing_reads_or_sst_would_misread_is_refused(name, value, message):
    with pytest.raises(dt.DetourError, match=message):
        combined(PLATFORMS["default"], [(name, value)])


def test_a_load_file_names_the_line_of_such_a_parameter(tmp_path):
    lines = (
        "[JOB_ID] 1\n[NID_LIST] 0-1\n[PARAM] ember:hermesParams.ctrlMsg.shortMsg=8\n[MOTIF] Ring"
    )
    (tmp_path / "load").write_text(lines)
    with pytest.raises(dt.DetourError, match=r"load:3: nothing in SST reads .*shortMsgLength"):
        dt.Ember.from_load_file(tmp_path / "load")
