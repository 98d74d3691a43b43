"""REST APIs as sources of tools: each operation of an OpenAPI document is one.

Without I/O, `parsing`, `document`, `addresses`, `paths`, `keywords`, `schemas`, `slashes`, `arguments` and `tools` turn
a document into the structs of `operations`. Also without I/O, `styles`, `bodies`, `routes`, `requests` and `responses`
translate a call. `fetching`, `loading`, `follower` and `source` do the I/O, and `servers` keeps them across reloads.
"""
