__version__ = "0.1.0"

IMPLEMENTATION = {"name": "toolsift", "version": __version__}
"""How the gateway introduces itself, to clients and to servers."""
