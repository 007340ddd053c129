"""Builds each architecture of transformers and timm small, and with random weights."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import timm
import torch
import transformers as hf
from transformers.models.auto import modeling_auto as auto

DYNAMIC = torch.export.Dim.DYNAMIC
MOST_PARAMETERS = 3e7
# Each value, with the names that configurations have for it.
SMALL = {
    128: "vocab_size vocab_size_per_layer_input decoder_vocab_size src_vocab_size tgt_vocab_size",
    32: "hidden_size d_model n_embd embed_dim embedding_size embedding_dim word_embed_proj_dim "
    "emb_dim d_embed attention_hidden_size lru_width",
    64: "intermediate_size ffn_dim d_ff d_inner dff n_inner encoder_ffn_dim decoder_ffn_dim "
    "ffn_hidden_size intermediate_size_mlp dense_intermediate_size mamba_d_ssm",
    16: "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size "
    "expert_ffn_hidden_size kv_lora_rank q_lora_rank o_lora_rank mamba_d_head mamba_head_dim",
    12: "sliding_window attention_chunk_size attention_window_size window_size",
    8: "head_dim d_kv d_head kv_channels v_head_dim global_head_dim index_head_dim state_size "
    "mamba_d_state ssm_state_size linear_key_head_dim linear_value_head_dim chunk_size "
    "mamba_chunk_size hidden_size_per_layer_input index_topk",
    4: "num_attention_heads num_key_value_heads encoder_attention_heads decoder_attention_heads "
    "num_heads n_head num_experts num_local_experts n_routed_experts moe_num_experts rotary_dim "
    "qk_rope_head_dim qk_nope_head_dim mamba_n_heads mamba_num_heads linear_num_key_heads "
    "linear_num_value_heads index_n_heads",
    2: "num_experts_per_tok moe_topk moe_k top_k_experts eos_token_id",
    1: "n_group topk_group n_groups mamba_n_groups bos_token_id decoder_start_token_id",
    0: "pad_token_id num_kv_shared_layers",
}
SIZES = {name: value for value, names in SMALL.items() for name in names.split()}
# Some configurations leave these as None, and cannot be built so.
REQUIRED = ("head_dim", "num_key_value_heads", "num_experts_per_tok", "n_routed_experts")
DEPTHS = (
    "num_blocks",
    "depth",
    "num_hidden_layers",
    "num_layers",
    "encoder_layers",
    "decoder_layers",
    "num_decoder_layers",
)
SIZE_WORDS = (
    r"zepto|atto|femto|pico|nano|xxs|micro|mini|tiny|_xs|_ti|_t\d?(_|$)|b0|[a-z]0(_|$)|18|small|_s"
)


@dataclass
class Subject:
    module: torch.nn.Module
    # Keyword arguments. The first is the example, and the export never sees the others.
    calls: list[dict[str, Any]]
    dynamic_shapes: dict[str, Any]


def small_settings(usual: Any, depth: int, sizes: dict[str, int]) -> dict[str, Any]:
    """Only what the configuration already has is changed. A list by layer keeps each kind."""
    known = vars(usual)
    wanted = {**sizes, **dict.fromkeys(DEPTHS, depth)}
    named = {usual.attribute_map.get(name, name): value for name, value in wanted.items()}
    settings: dict[str, Any] = {k: v for k, v in named.items() if type(known.get(k)) is int}
    settings |= {k: sizes[k] for k in REQUIRED if k in sizes and known.get(k, 0) is None}
    layers = getattr(usual, "num_hidden_layers", None)
    for name, value in known.items():
        if isinstance(value, hf.PreTrainedConfig):
            settings[name] = {"model_type": value.model_type, **small_settings(value, depth, sizes)}
        elif isinstance(value, list) and len(value) == layers and name[0] != "_":
            kinds = [x for k, x in enumerate(value) if x not in value[:k]]
            settings[name] = (kinds * depth)[:depth]
    return settings


def kinds_in(module: Any) -> set[Any]:
    config = module.config.get_text_config(decoder=True)
    return {*map(type, module.modules()), *(getattr(config, "layer_types", None) or ())}


def transformer(factory: Any, model_type: str, call: dict[str, Any]) -> Any:
    """With the fewest layers that have every kind of submodule that eight layers have."""
    usual = hf.AutoConfig.for_model(model_type)
    # Where the sizes of the heads must fit each other, fewer of them are changed.
    variants = (
        SIZES,
        {**SIZES, "head_dim": 4, "num_heads": 16},
        {**SIZES, "num_heads": 8, "mamba_n_heads": 8, "mamba_d_head": 8},
        {k: 128 if v == 32 else v for k, v in SIZES.items() if "head_dim" not in k},
    )
    errors = []
    for sizes in variants:
        built = []
        for depth in (1, 2, 3, 4, 6, 8):
            try:
                config = hf.AutoConfig.for_model(model_type, **small_settings(usual, depth, sizes))
                with torch.device("meta"):
                    hollow = factory.from_config(config)
                if sum(p.numel() for p in hollow.parameters()) > MOST_PARAMETERS:
                    raise ValueError("it does not shrink")
                built.append((config, kinds_in(hollow)))
            except Exception as error:
                errors.append(error)
        for config, _ in sorted(built, key=lambda pair: -len(pair[1])):
            try:
                module = factory.from_config(config, dtype=torch.float32).eval()
                with torch.no_grad():
                    module(**call)
                return module
            except Exception as error:
                errors.insert(0, error)
    raise errors[0]


def texts() -> list[dict[str, Any]]:
    calls = [
        {"input_ids": torch.randint(3, 128, size), "attention_mask": torch.ones(size).long()}
        for size in ((2, 7), (3, 21), (1, 1))
    ]
    calls[1]["attention_mask"][0, 15:] = 0
    return calls


def text_model(factory: Any, model_type: str) -> Subject:
    calls = texts()
    if factory is hf.AutoModelForSeq2SeqLM:
        for call, length in zip(calls, (3, 14, 1)):
            call["decoder_input_ids"] = torch.randint(3, 128, (len(call["input_ids"]), length))
    module = transformer(factory, model_type, calls[0])
    return Subject(module, calls, {name: {0: DYNAMIC, 1: DYNAMIC} for name in calls[0]})


def accepts(module: Any, call: dict[str, Any]) -> bool:
    try:
        with torch.no_grad():
            module(**call)
    except Exception:
        return False
    return True


def with_images(module: Any, name: str, side: int) -> Subject:
    """The height and the width are dynamic if the module takes others."""
    sizes = (
        (2, side, side),
        (1, side, side),
        (3, side * 3 // 4, side + 32),
        (1, side + 7, side - 30),
    )
    calls = [{name: torch.randn(n, 3, h, w)} for n, h, w in sizes]
    calls[2:] = [call for call in calls[2:] if accepts(module, call)]
    return Subject(
        module, calls, {name: dict.fromkeys((0, 2, 3)[: 3 if calls[2:] else 1], DYNAMIC)}
    )


def image_transformer(model_type: str) -> Subject:
    side = getattr(hf.AutoConfig.for_model(model_type), "image_size", None)
    side = side if isinstance(side, int) else 224
    call = {"pixel_values": torch.randn(1, 3, side, side)}
    return with_images(
        transformer(hf.AutoModelForImageClassification, model_type, call), "pixel_values", side
    )


def drop_repeats(module: torch.nn.Module, works: Callable[[], bool]) -> None:
    """Removes each block that is built like an earlier one beside it, if the network still runs."""
    for blocks in list(module.modules()):
        if not isinstance(blocks, (torch.nn.Sequential, torch.nn.ModuleList)):
            continue
        all_blocks, first = dict(blocks._modules), {}  # type: ignore[var-annotated]
        for name, block in all_blocks.items():
            # Shifted windows and dilations are settings that no parameter's shape shows.
            settings = [
                (type(part), [x for x in vars(part).values() if isinstance(x, (int, tuple, str))])
                for part in block.modules()
            ]
            shapes = [p.shape for p in block.parameters()]
            first.setdefault(repr((settings, shapes)) if len(shapes) > 2 else name, name)
        if len(first) < len(all_blocks):
            blocks._modules = {str(k): all_blocks[name] for k, name in enumerate(first.values())}
            if not works():
                blocks._modules = all_blocks


def timm_family(family: str) -> Subject:
    """Of the members whose names sound smallest, the one with the fewest parameters."""

    def smallness(name: str) -> tuple[int, int]:
        words = re.split(r"\|(?![^(]*\))", SIZE_WORDS)
        return next((k for k, w in enumerate(words) if re.search(w, name)), len(words)), len(name)

    def parameters(name: str) -> int:
        with torch.device("meta"):
            return sum(p.numel() for p in timm.create_model(name).parameters())

    name = min(sorted(timm.list_models(module=family), key=smallness)[:3], key=parameters)
    if parameters(name) > 2 * MOST_PARAMETERS:
        raise ValueError("it has no small member")
    module = timm.create_model(name, num_classes=8).eval()
    side = module.pretrained_cfg["input_size"][1]
    drop_repeats(module, partial(accepts, module, {"x": torch.randn(1, 3, side, side)}))
    return with_images(module, "x", side)


def suites() -> dict[str, dict[str, Callable[[], Subject]]]:
    def of(names: Any, build: Callable[..., Subject], *args: Any) -> dict[str, Any]:
        return {name: partial(build, *args, name) for name in sorted(names)}

    causal = of(auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, text_model, hf.AutoModelForCausalLM)
    return {
        "causal": causal,
        "generation": causal,
        "masked": of(auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, text_model, hf.AutoModelForMaskedLM),
        "seq2seq": of(
            auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, text_model, hf.AutoModelForSeq2SeqLM
        ),
        "vision": of(auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES, image_transformer),
        "timm": of(timm.list_modules(), timm_family),
    }
