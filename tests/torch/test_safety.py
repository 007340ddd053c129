"""An export costs the user neither the module, nor the process, nor a file."""

import collections
import errno
import itertools
import os
import signal
import stat
import subprocess
import sys
import types
from pathlib import Path

import numpy
import onnx
import onnx_fix
import pytest
import torch
from modules import Function, export, rules_of, run_file, trace
from onnx_fix._torch import destination, snapshot
from torch import nn

X = torch.linspace(-1, 1, 12).reshape(3, 4)
CALLS = 0


needs_posix = pytest.mark.skipif(os.name != "posix", reason="links, pipes and signals")


@pytest.fixture(params=["forked", "in one process"])
def either_process(request, monkeypatch):
    if request.param != "forked":
        monkeypatch.delattr(os, "fork", raising=False)


class ReadOnly(collections.OrderedDict):
    def update(self, *args):
        raise TypeError("read-only")

    clear = update


class Slotted:
    __slots__ = ("count", "unset")


class Hoarder(nn.Module):
    instances_called = 0

    def __init__(self):
        super().__init__()
        self.config = ReadOnly(width=4)
        self.deep = [types.SimpleNamespace(seen=collections.deque(), slots=Slotted(), keys=set())]
        self.deep[0].slots.count = 0
        self.array, self.weight = numpy.zeros(2), nn.Parameter(torch.zeros(4))
        self.register_buffer("grown", torch.zeros(0))

    def forward(self, x):
        global CALLS
        CALLS += 1
        Hoarder.instances_called += 1
        self.config["called"] = self.new = True
        state = self.deep[0]
        state.seen.append(x)
        state.keys.add(CALLS)
        state.slots.count = state.slots.unset = state.slots.count + 1
        self.array += 1
        self.weight.data.add_(1)
        self.grown.data = torch.ones(3)
        return x.sin()


@pytest.mark.parametrize("copied_bytes", [1 << 20, 0])
def test_all_that_the_module_reaches_is_left_as_it_was(either_process, copied_bytes, monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_COPIED_BYTES", max(copied_bytes, 16))
    module = Hoarder()
    module.ballast = torch.ones(3)

    assert trace(module, X).ok

    state = module.deep[0]
    assert (CALLS, Hoarder.instances_called, module.config) == (0, 0, {"width": 4})
    assert not (state.seen or state.keys or state.slots.count or hasattr(state.slots, "unset"))
    assert not (module.array.any() or module.weight.any() or hasattr(module, "new"))
    assert module.grown.shape == (0,)


def test_a_failed_export_leaves_the_module_as_it_was():
    class Fails(nn.Module):
        def forward(self, x):
            self.last = x
            raise ValueError("no")

    module = Fails()
    with pytest.raises(torch.onnx.OnnxExporterError):
        export(module, X)

    assert not hasattr(module, "last") and not os.listdir()


def in_closure():
    calls = []
    return lambda x: x + (calls.append(1) or len(calls))


def in_iterator():
    counter = itertools.count()
    return lambda x: x + next(counter)


@pytest.mark.parametrize("make", [in_closure, in_iterator])
def test_state_is_told_from_randomness_wherever_it_is_kept(make, either_process):
    report = trace(Function(make()), X)

    assert any("second call" in error.message for error in report.errors)
    assert "module-not-compared" not in [finding.rule for finding in report.findings]


@torch.library.custom_op("tests::fragile", mutates_args=())
def fragile(x: torch.Tensor) -> torch.Tensor:
    if not torch.equal(x, X):
        os.kill(os.getpid(), signal.SIGKILL)
    return x.clone()


def test_the_process_survives_an_operator_that_dies(either_process):
    module = Function(lambda x: x.sin() if torch.jit.is_tracing() else fragile(x).sin())

    report = trace(module, X)

    assert report.ok and any("unsafe to run" in line for line in report.verification.details)


def test_a_loop_that_never_ends_on_a_derived_input_is_stopped(either_process):
    def grow(x):
        y = x.abs().sum()
        while not torch.jit.is_tracing() and y < 1:
            y = y * 2
        return x.sin()

    assert trace(Function(grow), X, axes=()).ok


def test_the_file_is_written_when_the_comparison_breaks(monkeypatch):
    monkeypatch.setattr("onnx_fix._torch.compare.plan.Plan.run", lambda self: 1 / 0)

    report = trace(nn.Tanh(), X)

    assert rules_of(report) == ["module-not-compared"] and "capture" not in str(report)
    torch.testing.assert_close(run_file(X)[0], X.tanh())


def test_the_file_is_written_when_the_binary_cannot_process_it(monkeypatch):
    def fails(path, output, **options):
        raise onnx_fix.Error(f"{path}: internal fault.")

    monkeypatch.setattr("onnx_fix._torch.repair.fix", fails)

    report = trace(nn.Tanh(), X)

    assert report.ok and [finding.rule for finding in report.findings] == ["model-not-repaired"]


@needs_posix
def test_a_link_becomes_a_file_beside_its_weights():
    Path("store").mkdir()
    Path("store/v3.onnx").write_text("earlier")
    Path("store/v3.onnx").chmod(0o600)
    Path("m.onnx").symlink_to("store/v3.onnx")
    module = nn.Linear(4, 512)

    assert "was a link" in export(module, X).notices[-1]

    torch.testing.assert_close(run_file(X)[0], module(X))
    assert Path("store/v3.onnx").read_text() == "earlier"
    assert {stat.S_IMODE(file.stat().st_mode) for file in Path().glob("m.*")} == {0o600}


@needs_posix
def test_a_pipe_is_refused():
    os.mkfifo("m.onnx")

    with pytest.raises(onnx_fix.Error, match="pipe"):
        trace(nn.Tanh(), X)

    assert Path("m.onnx").is_fifo()


def publish_new_pair():
    with destination.workspace(Path("m.onnx")) as scratch:
        for name in ("m.onnx", "m.onnx.data"):
            Path(name).write_text("old")
            (scratch / name).write_text("new")
        destination.publish(scratch / "m.onnx", Path("m.onnx"))


def contents():
    return {file.name: file.read_text() for file in Path().iterdir()}


@pytest.mark.parametrize("failing", range(4))
def test_the_model_and_its_data_stay_in_step_when_a_rename_fails(failing, monkeypatch):
    renames, rename = itertools.count(), Path.replace

    def busy(source, target):
        if next(renames) == failing:
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", busy)
    with pytest.raises(onnx_fix.Error, match="cannot be replaced"):
        publish_new_pair()

    assert contents() == {"m.onnx": "old", "m.onnx.data": "old"}


def test_an_interruption_waits_until_both_files_are_in_place(monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rename = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *a: (rename(*a), signal.raise_signal(signal.SIGINT))
    )

    with pytest.raises(KeyboardInterrupt):
        publish_new_pair()

    assert contents() == {"m.onnx": "new", "m.onnx.data": "new"}


@needs_posix
def test_termination_leaves_no_temporary_folder():
    script = """if True:
        import pathlib, signal
        from onnx_fix._torch.destination import workspace
        with workspace(pathlib.Path("m.onnx")):
            signal.raise_signal(signal.SIGTERM)"""
    environment = {**os.environ, "PYTHONPATH": str(Path(onnx_fix.__file__).parents[1])}

    ended = subprocess.run([sys.executable, "-c", script], env=environment, check=False)

    assert ended.returncode == -signal.SIGTERM and not os.listdir()


def with_a_rule(monkeypatch, *, harms, **finding):
    """Adds a rule named size-frozen to every repair that does not ignore it."""
    from onnx_fix._torch.findings import finding_of

    def fix(path, output, **options):
        report = onnx_fix.fix(path, output, **options)
        if "size-frozen" in options["ignore"]:
            return report
        if harms:
            model = onnx.load(output)
            model.graph.node[0].op_type = "Cos"
            onnx.save(model, output)
        added = vars(finding_of("size-frozen", "error", "")) | {"evidence": "guess", **finding}
        return type(report)(**vars(report) | {"findings": (onnx_fix.Finding(**added),)})

    monkeypatch.setattr("onnx_fix._torch.repair.fix", fix)


def test_a_repair_that_makes_the_file_differ_is_undone(monkeypatch):
    with_a_rule(monkeypatch, harms=True, fixed=True)

    report = trace(Function(torch.sin), X)

    assert report.ok and "size-frozen" in report.notices[0]
    torch.testing.assert_close(run_file(X)[0], X.sin())


def test_an_error_is_dropped_only_if_the_comparison_refutes_it(monkeypatch):
    with_a_rule(monkeypatch, harms=False)

    assert trace(Function(torch.sin), X).findings == ()
    assert rules_of(trace(Function(torch.sin), X, max_inputs=1)) == ["size-frozen"]
