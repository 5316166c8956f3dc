"""The keywords of a function, from the library's description of its options.

`python -m plait._keywords` prints them as `_keyword_types.pyi`, which is what a type checker sees.
"""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from plait import _core

Function = TypeVar("Function", bound=Callable[..., Any])

# Left out, these keep what the model has.
OF_MODELS = ("layer", "sparsity", "preparation", "clip_format", "shrink", "placing")
annotations_by_type: dict[str, dict[str, str]] = {}


def taking(*jobs: str) -> Callable[[Function], Function]:
    """For a function with `**options: Unpack[types.Name]`, in whose place its signature and its
    docstring get those options of these jobs that it does not name itself."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        added, lines = {}, []
        for job in jobs:
            for name, annotation, default, meaning in _core.keywords[job]:
                if name in signature.parameters or name in added:
                    continue
                usual = None if job in OF_MODELS or default == "" else default
                shown = "Path" if name == "checkpoint" else annotation
                added[name] = inspect.Parameter(
                    name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=usual,
                    annotation=shown + " | None" * (usual is None),
                )
                lines += textwrap.wrap(f"{name}: {meaning}.", 96, subsequent_indent="    ")
        type_name = re.findall(r"\w+", rest.annotation)[-1]
        annotations_by_type[type_name] = {name: p.annotation for name, p in added.items()}
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *added.values()])
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", *lines])
        return function

    return decorate


def stub() -> str:
    """The text of `_keyword_types.pyi`, for the modules that have been imported."""
    lines = [
        "# Written by `python -m plait._keywords`.",
        "# ruff: noqa: E501",
        "# fmt: off",
        "from collections.abc import Sequence",
        "from typing import Literal, TypedDict",
        "",
        "from plait._arrays import Path",
    ]
    for type_name, keywords in sorted(annotations_by_type.items()):
        lines += ["", f"class {type_name}(TypedDict, total=False):"]
        lines += [f"    {name}: {annotation}" for name, annotation in keywords.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    from plait import _keywords, circuits, ml, neuro  # noqa: F401

    print(_keywords.stub(), end="")
