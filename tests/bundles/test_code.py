"""What is revived is what trained, however the user's program was written."""

import pickle
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import SLIDER_PY, write_slider

import robotrl
from robotrl import RobotrlError
from robotrl.bundles.bundle import Bundle, load_object
from robotrl.sources.bundled import BundledTask
from robotrl.sources.source import TaskSource

HEAD = """\
import argparse, collections, contextlib, dataclasses, enum, functools, json, os, types, typing
from pathlib import Path
import gymnasium, numpy as np, pydantic, robotrl
"""
# The term is paid only after the proof's last step, so that the proof cannot be what gets it right.
TASK = """
class T(robotrl.Task):
    model_file = "slider.xml"
    def observe(self):
        return {"x": self.sim.qpos}
    def reward(self):
        return {"late": 1.0 * (%s) if self.steps[0] > 190 else 0.0}
"""
LIBRARY = {
    "config.py": """
        GOAL, TABLE = 1.0, {"a": 1.0}
        WANDB = "SECRET-1"
        class Limits:
            top = 1.0
        def goal(): return GOAL + TABLE["a"] + Limits.top
        def scale(): return 1.0
        def scaled(): return 2 * scale()
        if __name__ == "__main__":
            print("SECRET-2")
    """,
    "pkg/__init__.py": "from .inner import part",
    "pkg/inner.py": """
        from pathlib import Path
        import numpy as np
        from . import deep
        WEIGHTS = np.load(Path(__file__).parent / "weights.npy")
        def part(): return WEIGHTS[0] + deep.X
    """,
    "pkg/deep.py": "X = 3",
    "pkg/weights.npy": np.array([0.5]),
    "loose/extra.py": "Y = 7",
    "goal.npy": np.array([0.25]),
    "data/gain.json": "4",
}

# Each kind has statements, and an expression that uses them. `#` becomes a number of its own.
KINDS = {
    "rebound": ("A# = 1\nif True:\n    A# = # + 2", "A#"),
    "loop": ("B# = 0\nfor i in range(4):\n    B# += i", "B#"),
    "updated": ("W# = {'a': 1, 'pin': 'SECRET-3'}\nW#.update(a=5)", "W#['a']"),
    "iterated": ("V# = {'a': 1, 'b': 2, 'api_key': 'SECRET-4'}", "V#['a'] + len([*V#][:2])"),
    "try": ("try:\n    from math import tau as t#\nexcept ImportError:\n    t# = 6", "t#"),
    "with": ("with open('data/gain.json') as f:\n    G# = json.load(f)", "G#"),
    "random": ("R# = np.random.default_rng().normal(size=3)", "R#.sum()"),
    "scalar": ("S#, (Z#, *_) = np.float32(0.3), [2j, b'x']", "S# + abs(Z#)"),
    "args": (
        "p = argparse.ArgumentParser()\np.add_argument('--goal', default=0.5)\n"
        "p.add_argument('--wandb', default='SECRET-5')\nargs# = p.parse_args()",
        "args#.goal",
    ),
    "environ": ("os.environ['TEST_API_KEY'] = 'SECRET-666'", "len(os.path.basename('a/bc'))"),
    "closure": (
        "def make#(k):\n    return lambda: k * 2\nc#, d# = make#(3), make#(4)",
        "c#()*d#()",
    ),
    "lambdas": ("f#, g# = (lambda: 1 + 2.5), (lambda x=3: x - 1)", "f#() / g#()"),
    "default": ("D# = 2\ndef h#(x=D#, *, y=D#):\n    return x * y\nD# = 9", "h#()"),
    "recursion": ("def r#(n):\n    return n and n + r#(n - 1)", "r#(3)"),
    "partial": ("q# = functools.partial(np.clip, a_min=0, a_max=2)", "q#(5)"),
    "decorator": (
        "def twice#(f):\n    @functools.wraps(f)\n    def w():\n        return 2 * f()\n"
        "    return w\n@twice#\n@functools.lru_cache\ndef u#():\n    return 3",
        "u#()",
    ),
    "context": ("@contextlib.contextmanager\ndef m#():\n    yield 4", "m#().__enter__()"),
    "dataclass": (
        "@dataclasses.dataclass(frozen=True)\nclass C#:\n    a: float = 1\n"
        "    b: list = dataclasses.field(default_factory=lambda: [2])\n    who: str = 'SECRET-7'\n"
        "    @property\n    def both(self):\n        return self.a + self.b[0]\ncfg# = C#(a=3)",
        "cfg#.both + C#().both + dataclasses.replace(cfg#, a=8).a",
    ),
    "enum": (
        "class E#(enum.IntEnum):\n    A = 1\n    B = enum.auto()\n"
        "    def half(self):\n        return self / 2\nmode# = E#.B",
        "mode#.half() + (mode# is E#.B)",
    ),
    "namedtuple": (
        "class N#(typing.NamedTuple):\n    x: float\n    y: float = 2\n"
        "    def total(self):\n        return self.x + self.y\n"
        "n# = N#(1), collections.namedtuple('P', 'u v')(3, 4)",
        "n#[0].total() + n#[1].v + N#(5).y",
    ),
    "object": (
        "class O#:\n    rate = 1\n    def __init__(self):\n        self.__k, self.me = 2, self\n"
        "    @classmethod\n    def get(cls):\n        return cls.rate\n"
        "    def __call__(self):\n        return self.me.__k\no# = O#()\nO#.rate = 6",
        "o#() + O#.get()",
    ),
    "containers": (
        "k# = collections.defaultdict(list, a=[1]), collections.deque([2]), {3}, range(4)",
        "k#[0]['a'][0] + k#[1][0] + sum(k#[2]) + len(k#[3])",
    ),
    "pydantic": (
        "class M#(pydantic.BaseModel):\n    x: float = pydantic.Field(2, gt=0)\nmodel# = M#(x=3)",
        "model#.x + M#().x",
    ),
    "module": (
        "import config\nconfig.GOAL = # + 5\nconfig.TABLE['a'] = 3\nconfig.Limits.top = 4",
        "config.goal()",
    ),
    "patched": ("import config\nconfig.scale = lambda: 8", "config.scaled()"),
    "package": ("from pkg import part", "part()"),
    "late import": ("def late#():\n    from loose import extra\n    return extra.Y", "late#()"),
    "beside": ("HERE# = Path(__file__).parent", "np.load(HERE# / 'goal.npy')[0]"),
    "working folder": ("", "json.loads(Path('data/gain.json').read_text())"),
    "absolute": ("", "np.load('PROJECT/goal.npy')[0]"),
}
PLACES = {
    "top": "%s",
    "guard": "if __name__ == '__main__':\n%s",
    "function": "def main():\n%s\nmain()",
}


def script_of(kinds, place):
    parts = [[text.replace("#", str(at)) for text in KINDS[kind]] for at, kind in enumerate(kinds)]
    term = " + ".join(f"{at + 1} * ({use})" for at, (_, use) in enumerate(parts))
    body = "\n".join(statements for statements, _ in parts) + TASK % term + "keep(T)"
    return HEAD + PLACES[place] % textwrap.indent(body, "" if place == "top" else "    ")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setenv("TEST_API_KEY", "")


@pytest.mark.parametrize("place", PLACES)
def test_a_script_with_every_kind_of_statement(stored, place):
    assert stored(script_of(KINDS, place), LIBRARY).live[-1] > 100


@settings(max_examples=25)
@given(st.lists(st.sampled_from([*KINDS]), min_size=1, max_size=5), st.sampled_from([*PLACES]))
def test_the_revived_task_equals_the_live_one(stored, kinds, place):
    assert stored(script_of(kinds, place), LIBRARY).live[-1] > 0


def test_reviving_runs_no_top_level_statement_and_unpickles_nothing(stored, capsys, monkeypatch):
    kept = stored(HEAD + "print('training')\nK = np.eye(2)" + TASK % "K.sum()" + "keep(T)")
    for name in "load", "loads", "Unpickler":
        monkeypatch.delattr(pickle, name)
    kept.record.revive(kept.bundle, trust=True)
    assert capsys.readouterr().out == "training\n"
    assert "print" not in kept.text


def test_the_same_script_gives_the_same_bundle(stored):
    script = script_of(sorted(KINDS.keys() - {"random"}), "top")
    assert stored(script, LIBRARY).record == stored(script, LIBRARY).record


@pytest.mark.parametrize("remembered", [True, False])
def test_a_notebooks_cells(stored, remembered):
    settings = "    class Settings(robotrl.Task.Settings):\n        gain: float = GAIN\n"
    cells = [HEAD, "GAIN = B = 2", TASK % "0", TASK % "B * self.settings.gain" + settings, "B = 5"]
    script = f"""
        import linecache
        cells, scope = {cells!r}, {{"__name__": "__main__"}}
        for at, cell in enumerate(cells):
            name = f"<cell-{remembered}-{{at}}>"
            if {remembered}:
                linecache.cache[name] = len(cell), None, cell.splitlines(True), name
            exec(compile(cell, name, "exec"), scope)
        if {remembered}:
            del cells, cell
        keep(scope["T"], gain=3)
    """
    assert stored(script).live[-1] == 15


def test_a_base_class_in_another_module_with_settings_and_super(stored):
    script = """
        import pydantic, robotrl
        from bases.slider import Slider
        Slider.max_episode_steps = 195
        def make(gain):
            class Mine(Slider):
                class Settings(Slider.Settings):
                    pay: float = pydantic.Field(gain, ge=0)
                    span: robotrl.Range = (1, 2)
                    @pydantic.field_validator("pay")
                    @classmethod
                    def _capped(cls, pay):
                        return min(pay, 10 * gain)
                def reward(self):
                    return super().reward() | {"more": self.settings.pay}
            return Mine
        keep(make(2.0))
    """
    base = SLIDER_PY.replace('"slider.xml"', '"../slider.xml"')
    kept = stored(script, {"bases/slider.py": base, "unused.py": "SECRET-8"})
    assert "code/bases/slider.py" in kept.names
    assert kept.source.with_settings({"pay": 99}).settings["pay"] == 20


ENV = """
    import gymnasium, numpy as np
    class Env(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
        def __init__(self, pay=1):
            self.pay, self.episodes = pay, 0
        def reset(self, *, seed=None, options=None):
            self.level, self.count = np.load(f"levels/{self.episodes}.npy"), 0
            self.episodes += 1
            return np.zeros(1, "f4"), {}
        def step(self, action):
            self.count += 1
            return np.float32(action), self.pay * float(self.level), False, self.count == 90, {}
"""


@pytest.mark.parametrize(
    "task",
    [
        "'Mine-v0'",
        "'registers:Theirs-v0'",
        "lambda: gymnasium.wrappers.TransformReward(gymnasium.make('Mine-v0'), lambda r: 2 * r)",
        "functools.partial(__import__('env').Env, pay=3)",
        "'Short-v0'",
    ],
)
def test_envs_and_the_ids_that_users_register(stored, task):
    script = f"""
        import functools, gymnasium
        gymnasium.register("Mine-v0", "env:Env", kwargs={{"pay": 2}})
        pendulum = gymnasium.spec("Pendulum-v1").entry_point
        gymnasium.register("Short-v0", pendulum, max_episode_steps=9)
        keep({task})
    """
    files = {f"levels/{at}.npy": np.array(at + 1.0) for at in range(3)}
    registers = "import gymnasium; gymnasium.register('Theirs-v0', 'env:Env')"
    stored(script, files | {"env.py": ENV, "registers.py": registers})


@pytest.mark.parametrize(
    ("statements", "term", "reason"),
    [
        ("ROWS = (n for n in range(3))", "ROWS is not None", "ROWS: a generator"),
        ("exec('def f(): return' + ' 1')", "f()", "source of f is missing"),
        ("", "float(os.environ['TEST_GOAL'])", "environment variable TEST_GOAL"),
        ("import keys", "keys.N", "FileNotFoundError"),
    ],
)
def test_what_cannot_be_stored_is_named(stored, monkeypatch, statements, term, reason):
    monkeypatch.setenv("TEST_GOAL", "2")
    files = {"keys.py": "N = len(open('.env').read())", ".env": "SECRET-9"}
    kept = stored(HEAD + statements + TASK % term + "keep(T)", files, storable=False)
    assert reason in kept.record.summary()
    with pytest.raises(RobotrlError, match="--task"):
        kept.record.revive(kept.bundle, trust=True)


def test_a_copy_that_behaves_differently_is_not_kept(stored):
    script = HEAD + TASK.replace("190", "50") % "os.path.isdir('out')" + "keep(T)"
    assert "differently" in stored(script, {"out/log": ""}, storable=False).record.problem


def test_a_module_that_was_edited_since_its_import_is_not_kept(stored):
    edit = "Path('helper.py').write_text('def pay(): return 22')\n"
    script = HEAD + "from helper import pay\n" + edit + TASK % "pay()" + "keep(T)"
    kept = stored(script, {"helper.py": "def pay(): return 1"}, storable=False)
    assert "edited" in kept.record.problem


def test_a_key_that_the_task_uses_stays_in_the_environment(stored, monkeypatch):
    monkeypatch.setenv("TEST_API_KEY", "SECRET-12345")
    stored(HEAD + "K = 'Bearer ' + os.environ['TEST_API_KEY']" + TASK % "len(K)" + "keep(T)")


def test_a_task_file_whose_top_level_trains_does_not_train_when_it_is_named():
    code = SLIDER_PY + "KEY = 'SECRET'\nrobotrl.train(Slider, steps=100, out='unasked')\n"
    copy = BundledTask.of(TaskSource.of(write_slider(code=code)))
    assert copy.open().name == "Slider" and not Path("unasked").exists()


def test_two_tasks_of_one_file_and_namesakes_of_two_folders_are_each_stored():
    for folder, pay in ("a", 1), ("b", 2):
        code = HEAD + "import helper" + TASK % "helper.PAY" + "class U(T): pass"
        write_slider(folder, code.replace("190", "0"))
        Path(folder, "helper.py").write_text(f"PAY = {pay}")
    names = "a/slider.py:T", "a/slider.py:U", "b/slider.py:T"
    copies = [BundledTask.of(source) for source in [*map(TaskSource.of, names)]]
    assert [copy.record.copied[:2] for copy in copies] == 3 * [["helper.py", "slider.py"]]
    envs = [source.vector_env(1) for source in [copy.open() for copy in copies]]
    assert [(env.reset(), env.step(np.zeros((1, 1))))[1][1][0] for env in envs] == [1, 1, 2]


def test_chosen_settings_pass_to_the_task_under_another_name():
    record = BundledTask.of(TaskSource.of(write_slider(), {"max_episode_steps": 7})).record
    Path("other.py").write_text(SLIDER_PY.replace("Slider", "Renamed"))
    assert record.replaced_by("other.py:Renamed", None).settings["max_episode_steps"] == 7


def test_a_network_and_its_weights_travel():
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        @torch.no_grad()
        def forward(self, x):
            return self.layer(x) + teacher(x)

    teacher = torch.nn.Linear(2, 1)
    bundle = pickle.loads(pickle.dumps(Bundle.of(net := Net())))
    assert bundle.record.problem is None
    assert bundle.open()(torch.ones(2)) == net(torch.ones(2))
    with pytest.raises(RobotrlError, match="--trust"):
        bundle.record.revive(bundle.data)


def test_installed_code_is_only_named():
    bundle = Bundle.of(load_object("robotrl.sim.task:Task"))
    assert (bundle.record.code, bundle.data, bundle.open()) == ("robotrl:Task", None, robotrl.Task)
