"""Finding tools: by words, by meaning, by pattern. No I/O.

The indexes need numpy, so they are imported from their own modules, on first use.
"""

from gateway.search.found import Found, Hit
from gateway.search.request import SearchError, SearchRequest

__all__ = ["Found", "Hit", "SearchError", "SearchRequest"]
