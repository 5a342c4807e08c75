"""A mistyped keyword gets the same kind of message as a mistyped setting."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from robotrl.core.errors import unknown

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


def checks_keywords(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: _P.args, **keywords: _P.kwargs) -> _Result:
        for name in keywords:
            if name not in known:
                raise unknown("option", name, known)
        return function(*arguments, **keywords)

    return checked
