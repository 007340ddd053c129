"""Key caches: one file serves a whole generation."""

import numpy as np
import onnx
import onnx_fix
import onnxruntime
import pytest
import torch
import transformers as hf
from modules import DYNAMIC, difference
from torch import nn

SMALL = {
    "vocab_size": 32,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.3,
}
TEXT = {0: "batch", 1: "length"}


def empty_cache(session, batch):
    return {
        port.name: np.zeros(
            [n if isinstance(n, int) else 0 if k else batch for k, n in enumerate(port.shape)],
            np.int64 if "int64" in port.type else np.float32,
        )
        for port in session.get_inputs()
        if port.name.startswith("past_key_values.")
    }


def assert_generates(whole, feeds, batch=3, steps=(4, 1, 1, 3, 1, 1)):
    """`whole` gives the logits of a text in one call, and `feeds` the file's inputs for a step."""
    session = onnxruntime.InferenceSession("m.onnx")
    past, text = empty_cache(session, batch), torch.zeros(batch, 0, dtype=torch.long)
    present = [name.replace("past_key_values", "present") for name in past]
    first = session.get_outputs()[0].name
    for count in steps:
        new = torch.randint(3, 32, (batch, count))
        text = torch.cat([text, new], 1)
        inputs = {name: x.numpy() for name, x in feeds(new, text).items()}
        logits, *kept = session.run([first, *present], {**inputs, **past})
        past = dict(zip(past, kept))
        with torch.no_grad():
            np.testing.assert_allclose(logits[:, -1], whole(text)[:, -1], atol=1e-4)
    return past


def left_padded(text):
    mask = torch.ones_like(text)
    mask[0, :2] = 0
    return mask


def export(module, kwargs, **options):
    options.setdefault("dynamic_shapes", {k: TEXT for k, x in kwargs.items() if torch.is_tensor(x)})
    with torch.no_grad():
        report = onnx_fix.export(module.eval(), (), "m.onnx", kwargs=kwargs, **options)
    assert report.ok, str(report)


def test_an_empty_cache_and_one_token_are_example_enough():
    module = hf.LlamaForCausalLM(hf.LlamaConfig(**SMALL))
    ids, cache = torch.tensor([[5]]), hf.DynamicCache(config=module.config)

    export(module, {"input_ids": ids, "attention_mask": ids * 0 + 1, "past_key_values": cache})

    assert cache.get_seq_length() == 0
    past = assert_generates(
        lambda text: module(text, left_padded(text)).logits,
        lambda new, text: {"input_ids": new, "attention_mask": left_padded(text)},
    )
    assert list(past) == ["past_key_values.0.key", "past_key_values.0.value"]


@pytest.mark.parametrize("has_mask", [True, False])
def test_a_sliding_window_that_is_full_in_the_example(has_mask):
    module = hf.MistralForCausalLM(hf.MistralConfig(**SMALL, sliding_window=4)).eval()
    cache = module(torch.randint(3, 32, (2, 7))).past_key_values

    def feeds(new, text):
        return {"input_ids": new, **({"attention_mask": text * 0 + 1} if has_mask else {})}

    example = feeds(torch.randint(3, 32, (2, 2)), torch.ones(2, 9, dtype=torch.long))
    export(module, {**example, "past_key_values": cache})

    assert cache.get_seq_length() == 7
    past = assert_generates(lambda text: module(text).logits, feeds)
    assert past["past_key_values.0.key"].shape[2] == (3 if has_mask else 11)


def test_the_keys_of_an_encoder_are_computed_once():
    config = hf.T5Config(vocab_size=32, d_model=16, d_kv=8, d_ff=16, num_heads=2, num_layers=1)
    module = hf.T5ForConditionalGeneration(config).eval()
    ids = torch.randint(3, 32, (2, 5))
    cache = hf.EncoderDecoderCache(hf.DynamicCache(), hf.DynamicCache())
    shapes = {"input_ids": {0: "batch", 1: "source"}, "decoder_input_ids": TEXT}

    example = {"past_key_values": cache, "decoder_input_ids": ids, "input_ids": ids}
    export(module, example, dynamic_shapes=shapes)

    source = torch.randint(3, 32, (3, 9))
    past = assert_generates(
        lambda text: module(source, decoder_input_ids=text).logits,
        lambda new, _: {"input_ids": source, "decoder_input_ids": new},
    )
    assert past["past_key_values.0.encoder.key"].shape[2] == 9
    assert past["past_key_values.0.decoder.key"].shape[2] == 11
    (choice,) = (node for node in onnx.load("m.onnx").graph.node if node.op_type == "If")
    products = {a.name: sum(n.op_type == "MatMul" for n in a.g.node) for a in choice.attribute}
    assert products == {"then_branch": 0, "else_branch": 2}


def test_a_recurrent_state_starts_from_zeros():
    config = hf.Lfm2Config(**SMALL | {"num_hidden_layers": 2}, full_attn_idxs=[1])
    module, ids = hf.Lfm2ForCausalLM(config), torch.randint(3, 32, (2, 3))

    export(module, {"input_ids": ids, "past_key_values": hf.DynamicCache(config=config)})

    past = assert_generates(lambda text: module(text).logits, lambda new, _: {"input_ids": new})
    assert "past_key_values.0.conv_states.0" in past


class OwnCache:
    def __init__(self):
        self.keys, self.position, self.calls = None, 0, 0


class Decoder(nn.Module):
    """Its cache has the length on the second axis, and is not returned."""

    def __init__(self, counts_calls=False):
        super().__init__()
        self.embedding, self.counts_calls = nn.Embedding(32, 4), counts_calls

    def forward(self, ids, cache):
        x = self.embedding(ids) + (torch.arange(ids.shape[1]) + cache.position)[:, None] / 9
        cache.keys = x if cache.keys is None else torch.cat([cache.keys, x], 1)
        cache.position += ids.shape[1]
        cache.calls += 1
        return (x @ cache.keys.transpose(1, 2)).sum(-1) + self.counts_calls * cache.calls


def export_decoder(module, dynamo):
    sizes = (
        {"dynamic_shapes": {"ids": {0: DYNAMIC, 1: DYNAMIC}}}
        if dynamo
        else {"dynamic_axes": {"ids": TEXT}}
    )
    example = (torch.randint(3, 32, (2, 3)), OwnCache())
    return onnx_fix.export(module.eval(), example, "m.onnx", dynamo=dynamo, **sizes)


@pytest.mark.parametrize("dynamo", [False, True])
def test_a_count_of_tokens_follows_the_length_of_any_cache(dynamo):
    module = Decoder()

    assert export_decoder(module, dynamo).ok

    assert_generates(lambda text: module(text, OwnCache()), lambda new, _: {"ids": new})


def test_other_python_state_is_not_frozen_silently():
    report = export_decoder(Decoder(counts_calls=True), dynamo=False)

    assert not report.ok and "the state that the example leaves" in difference(report).message
