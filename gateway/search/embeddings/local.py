"""A sentence encoder in ONNX form, run on the CPU. Its libraries are imported when the model loads."""

import asyncio
import hashlib
import os
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np

from gateway.search.embeddings.bundled import BUNDLES, Bundle
from gateway.search.embeddings.encoder import EncodeQuery, EncoderError, Parse
from gateway.search.embeddings.files import TOKENIZER
from gateway.search.ranking.vectors import Vectors, unit
from gateway.search.text.query import Passage, Query
from gateway.util.values import digest

MAX_TOKENS = 128
TOOL_THREADS = 2
"""How many tools are encoded at once. Any other cores are left to calls and to the servers."""

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or onnxruntime starts to report to Microsoft as soon as it is imported


class LocalEncoder:
    """Encodes with a local model. It loads on first use, which spares an idle gateway some 70 MB."""

    def __init__(self, folder: Path, model_file: str) -> None:
        """Read the model's files to identify them. This blocks."""
        self._tokenizer_file = folder / TOKENIZER
        self._model_file = folder / model_file
        checksum = _checksum(self._model_file)
        self._bundle = BUNDLES.get(checksum)
        self.strong_similarity = self._bundle.strong_similarity if self._bundle else 0.0
        others = [self._tokenizer_file, *self._bundle.files] if self._bundle else [self._tokenizer_file]
        self._identity = digest([checksum, *map(_checksum, others)])
        self._network: Network | None = None
        self._loading = threading.Lock()

    async def identity(self) -> str:
        return self._identity

    async def preload(self) -> None:
        await asyncio.to_thread(self._loaded)

    async def encode_tools(self, passages: Sequence[Passage]) -> Vectors:
        def encode() -> Vectors:
            with ThreadPoolExecutor(TOOL_THREADS, "encoder") as pool:
                return np.array(list(pool.map(self._loaded().encode, passages)))

        return await asyncio.to_thread(encode)

    async def query_encoder(self, queries: Parse) -> EncodeQuery:
        return self._encode_query

    async def aclose(self) -> None:
        self._network = None

    def _encode_query(self, query: Query) -> Vectors | None:
        network = self._loaded()
        return network.encode(query.passage) if network.can_read(query.passage) else None

    def _loaded(self) -> "Network":
        with self._loading:
            try:
                network = self._network or Network(self._tokenizer_file, self._model_file, self._bundle)
            except Exception as error:  # neither library has a base class for its errors
                raise EncoderError(f"{self._model_file} is no usable sentence encoder: {str(error)[:200]}") from None
            self._network = network
            return network


class Network:
    """A loaded model. It takes one text at a time: in a quantized one, the texts of a batch affect each other."""

    def __init__(self, tokenizer_file: Path, model_file: Path, bundle: Bundle | None) -> None:
        from tokenizers import Tokenizer, Truncation

        with ThreadPoolExecutor(1) as pool:  # neither holds the GIL while it loads
            tokenizer = pool.submit(lambda: Tokenizer.from_file(str(tokenizer_file)).compile())
            self._weights = bundle.load_weights(memoryview(_map_file(model_file))) if bundle else {}
            """The session reads these in place, so they must live as long as it does."""
            self._session = self._open_session(bundle.graph if bundle else model_file)
        self._tokenizer = tokenizer.result()
        self._truncation = Truncation(MAX_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._reads_cjk = self._pieces_of("検索") != self._pieces_of("削除")  # to an English model, both are unknown
        self.encode(Passage.from_text("Is this a sentence encoder?"))

    def encode(self, passage: Passage) -> Vectors:
        tokens = self._tokenizer.encode(self._text_of(passage), padding=None, truncation=self._truncation)
        ids = np.array([tokens.ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        return unit(output.reshape(-1, output.shape[-1]).mean(axis=0))

    def can_read(self, passage: Passage) -> bool:
        """Whether the text is language. Gibberish too would get a vector near to some tool."""
        text = self._text_of(passage)
        return not text.isascii() or any(map(self._knows, re.findall("[a-z]{3,}", text.lower())))

    def _text_of(self, passage: Passage) -> str:
        return passage.text if self._reads_cjk else passage.english

    def _knows(self, word: str) -> bool:
        """Whether the tokenizer has the word, whole or in long pieces. Gibberish splits into short ones."""
        pieces = len(self._pieces_of(word))
        return pieces == 1 or len(word) > 3 * pieces

    def _pieces_of(self, word: str) -> list[int]:
        return self._tokenizer.encode(word, add_special_tokens=False, padding=None).ids

    def _open_session(self, graph: Path) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # a program that uses the library may have imported it before us
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        if weights := self._weights:
            contents = list(weights.values())
            options.add_external_initializers_from_files_in_memory(list(weights), contents, list(map(len, contents)))
            options.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _map_file(file: Path) -> mmap:
    with file.open("rb") as opened:
        return mmap(opened.fileno(), 0, access=ACCESS_READ)


def _checksum(file: Path) -> str:
    """Hash a file in one piece. During a busy start, winning back the GIL after each part would take far longer."""
    try:
        with _map_file(file) as content:
            return hashlib.sha256(content).hexdigest()
    except (OSError, ValueError) as error:
        raise EncoderError(f"Cannot read {file}: {error}.") from None
