"""--runner, and the repair that is measured in it. Each runner is ONNX Runtime with a defect."""

import os
import runpy
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnx_fix
import pytest

RUNNER = """
import os, subprocess, tempfile, time
import onnx, onnxruntime

def load(path):
    model = onnx.load(path)
    outputs = {{value.name for value in model.graph.output}}
    producers = {{name: node for node in model.graph.node for name in node.output}}
    inner = [n for outer in model.graph.node for a in outer.attribute for n in a.g.node]
    print("chatter")
    for node in [*model.graph.node, *inner]:
        {defect}
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda feed: {result}
"""
CHAIN = """g (float[N, 8] x) => (float[N, 8] y) <float two = {2}> {
    a = Tanh(x) b = Mul(a, two) [gate] c = %s d = Add(c, x) e = Sigmoid(d) y = Neg(e) }"""
WRONG_SOFTSIGN = "if node.op_type == 'Softsign': node.op_type = 'Tanh'"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))


def save(graph):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {graph}')
    onnx.save(model, "model.onnx")
    return "model.onnx"


def runner(defect="pass", result="session.run(None, feed)"):
    Path("npu.py").write_text(RUNNER.format(defect=defect, result=result))
    return "npu.py"


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def is_right_there(path):
    import onnxruntime

    feed = {"x": np.random.default_rng(0).standard_normal((6, 8), np.float32)}
    (got,) = runpy.run_path("npu.py")["load"](path)(feed)
    return np.allclose(
        got, onnxruntime.InferenceSession("model.onnx").run(None, feed)[0], atol=1e-5
    )


def is_running(process):
    stat = Path(f"/proc/{process}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


def test_a_sound_runtime_changes_nothing():
    report = onnx_fix.fix(save(CHAIN % "Softsign(b)"), "out.onnx", runner=runner())

    assert not report.changed and report.verification.runtime.endswith(" and npu.py")


@pytest.mark.parametrize(
    ("gate", "defect", "kind"),
    [
        ("Softsign(b)", WRONG_SOFTSIGN, "values"),
        ("Softplus(b)", "assert node.op_type != 'Softplus'", "does-not-load"),
        ("Softmax <axis = -1> (b)", "if node.op_type == 'Softmax': os.abort()", "does-not-load"),
        ("Elu <alpha = 0.3> (b)", "if node.op_type == 'Elu': del node.attribute[:]", "values"),
    ],
)
def test_a_defect_is_named_and_mended(gate, defect, kind):
    model, npu = save(CHAIN % gate), runner(defect)

    (finding,) = onnx_fix.check(model, runner=npu).errors
    onnx_fix.fix(model, "out.onnx", runner=npu)

    assert (finding.node, finding.departure.kind) == ("gate", kind)
    assert finding.departure.runtime == "npu.py"
    assert is_right_there("out.onnx")
    assert not onnx_fix.fix("out.onnx", "again.onnx", runner=npu).changed


def test_a_fault_of_a_fusion_is_mended_only_where_it_fuses():
    model = save(CHAIN.replace("Sigmoid(d)", "HardSigmoid(d)") % "HardSigmoid(b)")
    fused = (
        "node.op_type == 'Add' and node.input[0] not in outputs and producers.get(node.input[0])"
    )
    npu = runner(f"if (p := {fused}) and p.op_type == 'HardSigmoid': p.op_type = 'Softsign'")

    (finding,) = onnx_fix.check(model, runner=npu).errors
    onnx_fix.fix(model, "out.onnx", runner=npu)

    assert finding.node == "gate" and finding.departure.only_beside_other_nodes
    assert operators("out.onnx").count("HardSigmoid") == 1
    assert is_right_there("out.onnx")


def test_a_node_of_the_same_operator_that_works_is_kept():
    model = save(CHAIN.replace("Tanh(x)", "LeakyRelu <alpha = 0.1> (x)") % "LeakyRelu(b)")
    npu = runner("assert node.op_type != 'LeakyRelu' or node.attribute")

    onnx_fix.fix(model, "out.onnx", runner=npu)

    assert operators("out.onnx").count("LeakyRelu") == 1
    assert is_right_there("out.onnx")


def test_a_formula_that_has_a_defect_too_gives_way_to_another():
    model = save(CHAIN % "LeakyRelu(b)")

    onnx_fix.fix(
        model, "out.onnx", runner=runner("assert node.op_type not in ('LeakyRelu', 'Where')")
    )

    assert is_right_there("out.onnx")


def test_a_defect_in_a_branch_is_mended():
    branch = "{0}_branch = {0}_graph () => (float[N, 8] {0}_value) {{ {0}_value = {1}(b) }}"
    branches = f"{branch.format('then', 'Softsign')}, {branch.format('else', 'Softsign')}"
    chain = CHAIN.replace("[gate]", "m = ReduceMax <keepdims = 0> (b) p = Less(m, two) [gate]")

    onnx_fix.fix(save(chain % f"If <{branches}> (p)"), "out.onnx", runner=runner(WRONG_SOFTSIGN))

    assert is_right_there("out.onnx")


def test_a_runtime_that_loads_only_older_opsets_gets_one():
    npu = runner("assert model.opset_import[0].version <= 15")

    onnx_fix.fix(save(CHAIN % "Softsign(b)"), "out.onnx", runner=npu)

    assert onnx.load("out.onnx").opset_import[0].version == 15


def test_a_node_that_cannot_be_mended_is_named():
    model = save(CHAIN.replace("Tanh", "Softsign") % "Atan(b)")
    npu = runner("if node.op_type in ('Softsign', 'Atan'): node.op_type = 'Sin'")

    with pytest.raises(
        onnx_fix.Error, match=r'at Atan "gate".*\[result-differs\].*cannot be mended'
    ):
        onnx_fix.fix(model, "out.onnx", runner=npu, save_reproducer="small")

    assert not Path("out.onnx").exists()
    assert operators("small/model.onnx") == ["Atan"]
    assert onnx_fix.check("small/model.onnx", test_data="small").ok
    assert not onnx_fix.check("small/model.onnx", test_data="small", runner=npu).ok


def test_what_was_learnt_repairs_without_the_runtime():
    model, npu = save(CHAIN % "Softsign(b)"), runner(WRONG_SOFTSIGN)
    Path("chip.toml").write_text('without = ["Neg"]')
    Path("profiles").mkdir()
    options = {"runner": npu, "target": "chip.toml"}

    onnx_fix.fix(model, "measured.onnx", save_profile="profiles/repair.toml", **options)
    onnx_fix.check(model, save_profile="profiles/check.toml", **options)
    onnx_fix.fix(model, "out.onnx", target="profiles/repair.toml")

    assert Path("out.onnx").read_bytes() == Path("measured.onnx").read_bytes()
    assert not {"Neg", "Softsign"} & set(operators("out.onnx"))
    assert Path("profiles/check.toml").read_text() == Path("profiles/repair.toml").read_text()
    with pytest.raises(onnx_fix.Error, match="Name a new file"):
        onnx_fix.fix(model, "out.onnx", runner=npu, save_profile="chip.toml")


@pytest.mark.parametrize(
    ("defect", "result", "said"),
    [
        ("pass", "None", "npu.py returned NoneType, where a list of arrays is expected"),
        ("pass", "[]", "npu.py returned 0 arrays, and the model has 1 output"),
        ("pass", "[{}]", "npu.py returned dict as an output"),
        ("pass", "[feed['x'] * 0]", "npu.py fails even on a model of one Add"),
        ("return 3", "0", "npu.py returned int from load"),
        ("os.abort()", "0", "npu.py fails even on a model of one Add .the runtime crashed"),
        ("not Python at all", "0", "npu.py cannot be imported .SyntaxError"),
        ("time.sleep(99)", "0", "npu.py did not finish in 5 s"),
    ],
)
def test_a_bad_runner_gets_one_line(defect, result, said):
    model, npu = save(CHAIN % "Softsign(b)"), runner(defect, result)
    timeout = ["--verify-timeout=5"] if "sleep" in defect else []

    with pytest.raises(onnx_fix.Error, match=said) as raised:
        onnx_fix.fix(model, "out.onnx", runner=npu, extra_args=timeout)

    assert "chatter" not in str(raised.value)
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_runner_leaves_no_process_or_file(is_interrupted):
    litter = "tempfile.mkstemp(dir=tempfile.mkdtemp()); child = subprocess.Popen(['sleep', '99'])"
    note = "open('ids.part', 'w').write(f'{os.getpid()} {child.pid}'); os.rename('ids.part', 'ids')"
    npu = runner(f"{litter}; {note}; time.sleep({99 * is_interrupted}); break")
    command = [onnx_fix.find_binary(), "check", save(CHAIN % "Softsign(b)"), "--runner", npu]

    with subprocess.Popen(command, env=onnx_fix._command.environment()) as process:
        while is_interrupted and not Path("ids").exists() and process.poll() is None:
            time.sleep(0.05)
        if is_interrupted:
            process.send_signal(signal.SIGINT)

    time.sleep(0.2)
    assert not [one for one in Path("ids").read_text().split() if is_running(one)]
    assert os.listdir("temporary") == []
