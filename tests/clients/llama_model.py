"""Writes a model for llama.cpp with random 16-bit weights.

Usage: llama_model.py FILE.gguf WIDTH HIDDEN HEADS LAYERS
"""

import sys
from pathlib import Path

import gguf
import numpy as np


def write_model(path: Path, width: int, hidden: int, heads: int, layers: int) -> None:
    writer, random = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    tokens = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]
    kinds = [gguf.TokenType.UNKNOWN] + [gguf.TokenType.CONTROL] * 2 + [gguf.TokenType.BYTE] * 256
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_context_length(1024)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_layer_norm_rms_eps(1e-5)

    matrices = {"token_embd": (len(tokens), width), "output": (len(tokens), width)}
    norms = ["output_norm"]
    for layer in range(layers):
        shapes = {f"attn_{part}": (width, width) for part in ["q", "k", "v", "output"]}
        shapes |= {
            "ffn_gate": (hidden, width),
            "ffn_up": (hidden, width),
            "ffn_down": (width, hidden),
        }
        matrices |= {f"blk.{layer}.{name}": shape for name, shape in shapes.items()}
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
    for name, shape in matrices.items():
        writer.add_tensor(
            f"{name}.weight", random.normal(0, shape[1] ** -0.5, shape).astype(np.float16)
        )
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write_model(Path(sys.argv[1]), *map(int, sys.argv[2:]))
