"""Every file that MuJoCo loads travels, wherever the model keeps it."""

import numpy as np
import pytest
from toys import SLIDER_PY, SLIDER_XML

TIP = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
HILLS = np.array([2, 2], "i4").tobytes() + np.arange(4, dtype="f4").tobytes()
MESH = '<asset><mesh name="tip" file="%s"/></asset>'
FIELD = '<asset><hfield name="h" file="h.bin" size="1 1 1 1"/></asset>'
PART = f'<mujoco>{MESH % "tip.obj"}<worldbody><body name="b"><geom mesh="tip" type="mesh"/></body></worldbody></mujoco>'  # noqa: E501
ATTACHED = (
    '<asset><model name="m" file="hand/part.xml"/></asset>'
    '<worldbody><body pos="0 5 0"><attach model="m" body="b" prefix="p"/></body></worldbody>'
)

MODELS = {
    "beside an included file": (
        '<include file="sub/part.xml"/>',
        {"sub/part.xml": f"<mujoco>{MESH % 'tip.obj'}</mujoco>", "sub/tip.obj": TIP},
    ),
    "meshdir of an included file": (
        '<include file="part.xml"/>' + MESH % "tip.obj",
        {"part.xml": '<mujoco><compiler meshdir="assets"/></mujoco>', "assets/tip.obj": TIP},
    ),
    "height field under meshdir": ('<compiler meshdir="m"/>' + FIELD, {"m/h.bin": HILLS}),
    "strippath": ('<compiler strippath="true"/>' + MESH % "gone/tip.obj", {"tip.obj": TIP}),
    "climbing": ('<compiler assetdir="../far"/>' + MESH % "tip.obj", {"../far/tip.obj": TIP}),
    "absolute": ('<compiler meshdir="PROJECT/m"/>' + MESH % "tip.obj", {"m/tip.obj": TIP}),
    "absolute and far": (MESH % "PROJECT/../far/tip.obj", {"../far/tip.obj": TIP}),
    "attached": (ATTACHED, {"hand/part.xml": PART, "hand/tip.obj": TIP}),
    "loose XML": ("<!-- a -- b file='x.txt' -->" + MESH % "a&amp;b.obj", {"a&b.obj": TIP}),
}


@pytest.mark.parametrize("name", MODELS)
def test_assets_that_the_xml_names(stored, name):
    elements, files = MODELS[name]
    xml = SLIDER_XML.replace("<option", elements + "<option")
    kept = stored(SLIDER_PY + "keep(Slider)", files | {"slider.xml": xml, "x.txt": "SECRET-1"})
    assert len(kept.record.copied) == 2 + len(files)


@pytest.mark.parametrize(
    "edit",
    [
        "spec.add_mesh(name='tip', file='hand/' + 'tip' + '.obj')",
        "spec.attach(MjSpec.from_file('hand/part' + '.xml'), frame=spec.worldbody.add_frame())",
    ],
)
def test_assets_that_code_adds(stored, edit):
    script = f"from mujoco import MjSpec\n{SLIDER_PY}"
    script += f"    def edit_model(self, spec): {edit}\nkeep(Slider)"
    assert "code/hand/tip.obj" in stored(script, {"hand/part.xml": PART, "hand/tip.obj": TIP}).names


def test_a_far_off_model_keeps_the_names_of_its_folders_to_itself(stored):
    far = "import os\nFAR = os.path.abspath('../robots/mine/slider.xml')\n"
    script = far + SLIDER_PY.replace('"slider.xml"', "FAR") + "keep(Slider)"
    kept = stored(script, {"../robots/mine/slider.xml": SLIDER_XML})
    assert kept.record.model == "files-1/slider.xml" and "robots" not in kept.text


def test_a_module_that_climbs_to_its_data(stored):
    module = """
        from pathlib import Path
        STEPS = int((Path(__file__).parent.parent / "shared" / "steps.txt").read_text())
    """
    script = "from far import STEPS\n" + SLIDER_PY.replace("20", "STEPS") + "keep(Slider)"
    script = script.replace("-np.abs", "-far.STEPS * np.abs").replace("from", "import far\nfrom")
    stored(script, {"far.py": module, "../shared/steps.txt": "12"})


def test_a_model_file_that_is_a_setting_of_gymnasiums_env(stored):
    script = """
        import gymnasium, pathlib, shutil
        assets = pathlib.Path(gymnasium.__file__).parent / "envs/mujoco/assets"
        shutil.copy(assets / "hopper.xml", "mine.xml")
        keep("gymnasium:Hopper-v5", xml_file="PROJECT/mine.xml")
    """
    assert stored(script).record.settings == {"xml_file": "$BUNDLE/code/mine.xml"}
