"""What stored code refers to, so that what it never names stays out of a bundle."""

import ast
import os
import re
from dataclasses import dataclass, field

_SECRET = re.compile(
    r"secret|passw|credential|(^|[\W_])(api_?key|key|token|auth|pwd)($|[\W_])", re.IGNORECASE
)
_REFLECTIVE = {"vars", "__dict__", "asdict", "astuple", "_asdict", "getattr", "fields", "globals"}
_OF_THE_MACHINE = re.compile("MUJOCO_|PYOPENGL_|SDL_|OMP_|CUDA_|DISPLAY$|HOME$|USER$")
_SHORTEST_SECRET = 8


def looks_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def secret_variables() -> dict[str, str]:
    """The environment's keys and passwords, by their names."""
    names = [name for name in os.environ if looks_secret(name) and name != "PWD"]
    return {name: os.environ[name] for name in names if len(os.environ[name]) >= _SHORTEST_SECRET}


@dataclass
class Mentions:
    words: set[str] = field(default_factory=set)  # names, attributes and texts
    texts: set[str] = field(default_factory=set)
    used_whole: set[str] = field(default_factory=set)  # other than as in `table["key"]`
    whole_tables: set[int] = field(default_factory=set)  # the ids of dicts that are used whole
    cut_tables: set[int] = field(default_factory=set)  # and of those that have lost an entry

    def __len__(self) -> int:
        """It grows with all that could change what is stored."""
        mended = self.whole_tables & self.cut_tables
        return len(self.words) + len(self.texts) + len(self.used_whole) + len(mended)

    def read(self, tree: ast.AST) -> None:
        looked_into = {id(table) for node in ast.walk(tree) if (table := _lookup(node)[0])}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.texts.add(node.value)
                self.words.update(node.value.split("."))
            elif isinstance(node, ast.alias):
                self.words.add(node.name)
                self.used_whole.add(node.name)
            elif isinstance(node, ast.MatchClass):
                self.words.update(node.kwd_attrs)
            elif word := _lookup(node)[1] or getattr(node, "attr", getattr(node, "id", None)):
                self.words.add(word)
                if id(node) not in looked_into:
                    self.used_whole.add(word)

    def variable_read(self) -> str | None:
        """An environment variable that may steer the code. A bundle holds none."""
        names = self.texts & os.environ.keys() if self.words & {"environ", "getenv"} else ()
        steering = (n for n in names if not looks_secret(n) and not _OF_THE_MACHINE.match(n))
        return min(steering, default=None)

    def has(self, name: str) -> bool:
        private = name.startswith("_") and "__" + name.partition("__")[2] in self.words
        return private or name in self.words

    def needs(self, name: str) -> bool:
        """Whether code may read an attribute of an object that no library looks into."""
        return self.has(name) or bool(self.words & _REFLECTIVE and not looks_secret(name))

    def needs_entry(self, table: object, label: str | None, key: object, value: object) -> bool:
        """Whether code may read an entry of the dict that it calls `label`."""
        if label not in self.words or label in self.used_whole:
            self.whole_tables.add(id(table))
        if not isinstance(key, str) or key in self.texts:
            return True
        if id(table) not in self.whole_tables:
            self.cut_tables.add(id(table))
            return False
        return not (isinstance(value, str) and looks_secret(key))


def _lookup(node: ast.AST) -> tuple[ast.AST | None, str | None]:
    """The table and the key, if this is `table["key"]` or `table.get("key")`."""
    match node:
        case ast.Subscript(table, ast.Constant(str(key))) | ast.Call(
            ast.Attribute(table, "get"), [ast.Constant(str(key)), *_]
        ):
            return table, key
    return None, None


def without_unused_secrets(source: bytes, code: bytes, mentions: Mentions) -> bytes:
    """A module with blank lines for its main guard, and for texts that no `code` refers to."""
    lines, statements = source.splitlines(keepends=True), ast.parse(source).body
    for statement in statements:
        match statement:
            case ast.If(test, _, []):
                unused = ast.unparse(test) == "__name__ == '__main__'"
            case ast.Assign([ast.Subscript(table, ast.Constant(str(name)))], ast.Constant()):
                unused = ast.unparse(table).endswith("environ") and looks_secret(name)
            case ast.Assign([ast.Name(name)], ast.Constant(str())) | ast.AnnAssign(
                ast.Name(name), _, ast.Constant(str())
            ):
                uses = len(re.findall(rb"\b%s\b" % name.encode(), code))
                unused = uses == 1 and not name.startswith("__") and not mentions.needs(name)
            case _:
                unused = False
        first, last = statement.lineno, statement.end_lineno or 0
        if (
            unused
            and sum(s.lineno <= last and first <= (s.end_lineno or 0) for s in statements) == 1
        ):
            lines[first - 1 : last] = [b"\n"] * (last - first + 1)
    return b"".join(lines)
