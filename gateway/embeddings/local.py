"""A sentence encoder in ONNX form, run on the CPU."""

import asyncio
import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from gateway.embeddings.encoder import EncoderError
from gateway.embeddings.files import TOKENIZER
from gateway.search.meaning import Vectors, unit
from gateway.values import digest

MAX_TOKENS = 160


class LocalEncoder:
    def __init__(self, folder: Path, model_file: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are the servers'
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        try:
            self.identity = digest([_checksum(folder / name) for name in (TOKENIZER, model_file)])
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER)).compile()
            self._session = onnxruntime.InferenceSession(folder / model_file, options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._encode(["Is this a sentence encoder?"])
        except Exception as error:  # neither library has a base class for its errors
            raise EncoderError(f"{folder} holds no usable sentence encoder: {str(error)[:200]}") from None

    async def encode_tools(self, texts: Sequence[str]) -> Vectors:
        return await asyncio.to_thread(self._encode, texts)

    encode_query = encode_tools

    def can_read(self, text: str) -> bool:
        """A tokenizer has words, or long pieces of them. Gibberish crumbles into pairs of letters."""
        words = re.findall("[a-z]{3,}", text.lower())
        return not text.isascii() or any(len(word) > 3 * pieces or pieces == 1 for word, pieces in self._pieces(words))

    async def aclose(self) -> None:
        pass

    def _pieces(self, words: list[str]) -> Iterator[tuple[str, int]]:
        return ((word, len(self._tokenizer.encode(word, add_special_tokens=False, padding=None))) for word in words)

    def _encode(self, texts: Sequence[str]) -> Vectors:
        """One text at a time: a quantized model scales a batch as a whole, so its texts would affect each other."""
        return unit(np.array([self._mean_of_tokens(text) for text in texts]))

    def _mean_of_tokens(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS)).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output: Vectors = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        mean: Vectors = output.reshape(-1, output.shape[-1]).mean(axis=0)
        return mean


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
