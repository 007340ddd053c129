"""The web page, driven as a user would. Its results are held to those of the command."""

import os
import shutil
import subprocess
from pathlib import Path

import huggingface_hub
import onnx
import onnx.parser
import pytest
from playwright.sync_api import expect

EXAMPLE = Path(__file__).resolve().parents[2] / "docs/examples/mean-pooling.onnx"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def by_command(model, *flags):
    command = [os.environ["ONNX_FIX_BINARY"], model, "-o", "by-command.onnx", "--isolated", *flags]
    assert subprocess.run(command, capture_output=True).returncode in (0, 1)
    return Path("by-command.onnx").read_bytes()


def drop(page, *paths):
    """As the browser gets it from the desktop, so that a folder is a folder."""
    session = page.context.new_cdp_session(page)
    files = [os.path.abspath(path) for path in paths]
    data = {"items": [], "files": files, "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 500, "y": 220, "data": data})


def verdict(page):
    return page.get_by_role("heading", level=2)


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click(timeout=120_000)
    return Path(download.value.path()).read_bytes()


def model_of(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {graph}')


def save_with_data(path, location, count=3):
    model = model_of(f"""g (float[N, {count}] x) => (float[N, {count}] y) {{
        sum = Add(x, w)
        y = Softmax <axis = -1> (sum) }}""")
    weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[count])
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=location)
    data = Path(path).parent / location
    data.parent.mkdir(parents=True, exist_ok=True)
    with data.open("wb") as file:
        file.truncate(4 * count)
    Path(path).write_bytes(model.SerializeToString())


def save_chain(path, length):
    model = model_of(f"g (float[N, 3] v0) => (float[N, 3] v{length}) {{ v1 = Relu(v0) }}")
    for k in range(1, length):
        model.graph.node.append(onnx.helper.make_node("Softmax", [f"v{k}"], [f"v{k + 1}"], axis=-1))
    onnx.save(model, path)


def test_it_says_that_nothing_is_uploaded(page):
    expect(page.get_by_text("Nothing is uploaded.")).to_be_visible()
    expect(page.get_by_role("status")).to_be_empty()


def test_the_example_is_repaired_as_the_command_does_it(page):
    drop(page, EXAMPLE)

    expect(verdict(page)).to_have_text("Fixed 1 error.")
    finding = page.get_by_role("article")
    expect(finding).to_contain_text("a mean was exported as an overwrite")
    expect(finding).to_contain_text("mean_pooling.py:10  return pooled.scatter_reduce(")
    before, after = finding.locator(".nodes").all_inner_texts()
    assert 'reduction="none"' in before and 'reduction="add"' in after
    assert downloaded(page) == by_command(EXAMPLE) != EXAMPLE.read_bytes()


def test_pretrained_minilm_is_repaired_for_a_target(page):
    model = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copy(model, "minilm.onnx")

    page.get_by_label("Target runtime").select_option("tvm")
    drop(page, "minilm.onnx")

    assert downloaded(page) == by_command("minilm.onnx", "--target", "tvm")
    assert Path("by-command.onnx").read_bytes() != Path(model).read_bytes()


def test_the_keyboard_is_enough(page):
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Choose files")).to_be_focused()
        page.keyboard.press("Enter")
    chooser.value.set_files(EXAMPLE)
    expect(verdict(page)).to_be_focused()

    for _ in range(2):
        page.keyboard.press("Shift+Tab")
    page.keyboard.type("--opset 13")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Fixed")
    for _ in range(2):
        page.keyboard.press("Tab")
    with page.expect_download() as download:
        page.keyboard.press("Enter")

    assert download.value.suggested_filename == "mean-pooling.fixed.onnx"
    assert Path(download.value.path()).read_bytes() == by_command(EXAMPLE, "--opset", "13")


def test_missing_data_is_asked_for_and_can_follow(page):
    save_with_data("m.onnx", "m.onnx.data")

    drop(page, "m.onnx")
    expect(verdict(page)).to_contain_text("external data is missing")
    expect(page.get_by_text('"m.onnx.data" is missing. Drop that file too')).to_be_visible()
    drop(page, "m.onnx.data")

    assert downloaded(page) == by_command("m.onnx")
    expect(page.get_by_text("Save it beside the original")).to_be_visible()


def test_a_new_model_does_not_get_the_last_ones_data(page):
    save_with_data("a/m.onnx", "w.bin")
    save_with_data("b/m.onnx", "w.bin")
    drop(page, "a/m.onnx", "a/w.bin")
    downloaded(page)

    drop(page, "b/m.onnx")

    expect(verdict(page)).to_contain_text("external data is missing")


def test_a_folder_brings_its_models_and_data_of_any_size(page):
    save_with_data("export/large.onnx", "weights/w.bin", count=1_250_000_000)
    shutil.copy(EXAMPLE, "export/pooling.onnx")

    drop(page, "export")

    assert onnx.load_from_string(downloaded(page)).graph.node[1].attribute[0].i == 1
    page.get_by_role("combobox", name="Model").select_option("export/pooling.onnx")
    expect(verdict(page)).to_have_text("Fixed 1 error.")


def test_a_model_that_is_too_large_is_refused_with_the_command(page):
    with open("big model.onnx", "wb") as file:
        file.truncate(1_500_000_000)

    page.get_by_label("Target runtime").select_option("tensorrt")
    drop(page, "big model.onnx")

    expect(verdict(page)).to_contain_text("too large for a browser")
    command = 'onnx-fix "big model.onnx" -o "big model.fixed.onnx" --target tensorrt'
    expect(page.get_by_text(command)).to_be_visible()


def test_names_from_a_model_stay_text(page):
    name = '<img src=x onerror="alert(1)">\u202e</pre><script>alert(2)</script>'
    model = onnx.load(EXAMPLE)
    for node in model.graph.node:
        node.name += name
        for entry in node.metadata_props:
            entry.value = entry.value.replace("return pooled", "<b>return</b> pooled")
    onnx.save(model, "<i>m.onnx")

    drop(page, "<i>m.onnx")

    expect(page.get_by_role("article")).to_contain_text(name.replace("\u202e", "\\u202e"))
    expect(page.get_by_role("article")).to_contain_text("<b>return</b>")
    expect(page.locator("main img, main script, main b, main i")).to_have_count(0)


def test_a_long_repair_shows_progress_and_can_be_cancelled(page):
    save_chain("long.onnx", 100_000)

    drop(page, "long.onnx")
    expect(page.get_by_role("status")).to_have_text("Running the rules…")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()

    expect(page.get_by_role("status")).to_have_text("Cancelled.")
    expect(verdict(page)).to_have_count(0)


def test_thousands_of_findings_are_shown_on_request(page):
    page.set_viewport_size({"width": 380, "height": 700})
    page.emulate_media(color_scheme="dark")
    save_chain("long.onnx", 3001)
    page.locator("#files").set_input_files("long.onnx")

    expect(verdict(page)).to_contain_text("Found no fault. Made 3,000 normalisations")
    expect(page.get_by_role("article")).to_have_count(1)
    page.get_by_role("button", name="2,999 left").click()

    expect(page.get_by_role("article")).to_have_count(101)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.get_by_role("button", name="Repair again").click()
    expect(page.get_by_role("article")).to_have_count(1)


def test_an_error_that_remains_is_not_called_repaired(page):
    onnx.save(model_of("g (float[2] x) => (float[2] y) { y = Add(x, ghost) }"), "m.onnx")

    drop(page, "m.onnx")

    expect(verdict(page)).to_have_text("Not repaired: 1 error. The model is unchanged.")
    expect(page.get_by_role("link", name="Download")).to_have_count(0)


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (b"<!DOCTYPE html><html></html>", "", "HTML"),
        (EXAMPLE.read_bytes(), "--opsett 13", 'Did you mean "--opset"'),
        (EXAMPLE.read_bytes(), "--verify", "cannot run a model"),
    ],
    ids=["no-model", "typo", "verify"],
)
def test_bad_input_gets_its_cause(page, content, flags, words):
    Path("m.onnx").write_bytes(content)
    page.get_by_label("More flags").fill(flags)

    drop(page, "m.onnx")

    expect(page.locator(".verdict.error")).to_contain_text(words)
