"""Scientific text in, knowledge graph out. Each name loads on first use, so importing the package is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.documents import read_documents
    from .data.files import InputError
    from .data.records import Document
    from .graph.model import KnowledgeGraph, load_graph
    from .pipeline.build import build_graph
    from .pipeline.canonicalizer import Canonicalizer
    from .pipeline.extractor import Extractor

_HOMES = {
    "Canonicalizer": "pipeline.canonicalizer",
    "Document": "data.records",
    "Extractor": "pipeline.extractor",
    "InputError": "data.files",
    "KnowledgeGraph": "graph.model",
    "build_graph": "pipeline.build",
    "load_graph": "graph.model",
    "read_documents": "data.documents",
}
__all__ = [
    "Canonicalizer",
    "Document",
    "Extractor",
    "InputError",
    "KnowledgeGraph",
    "build_graph",
    "load_graph",
    "read_documents",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("hgnet-mgnn")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
