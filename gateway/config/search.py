"""The `search` section."""

from typing import Literal

from gateway.config.section import Section


class SearchConfig(Section):
    """How tools are found."""

    ranker: Literal["hybrid", "bm25"] = "hybrid"
    """`hybrid` ranks by words and by meaning. `bm25` ranks by words alone, and loads no model."""
