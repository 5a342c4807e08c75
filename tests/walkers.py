"""Small robots, written as their makers might."""

from pathlib import Path

_LINK = """<link name="{name}">
  <inertial><origin xyz="0 0 {z}"/><mass value="{mass}"/>
    <inertia ixx="{i}" iyy="{i}" izz="{i}" ixy="0" ixz="0" iyz="0"/></inertial>
  <collision><origin xyz="0 0 {at}"/><geometry>{shape}</geometry></collision>
</link>"""
_JOINT = """<joint name="{name}" type="revolute">
  <parent link="{parent}"/><child link="{name}"/><origin xyz="{xyz}"/><axis xyz="{axis}"/>
  <limit lower="{low}" upper="{high}" effort="20" velocity="20"/>
</joint>"""

PLANAR_XML = """<mujoco>
  <default><joint axis="0 1 0" damping="1" armature=".05"/>
    <geom type="capsule" size=".04"/></default>
  <worldbody><geom type="plane" size="9 9 1"/>
    <body name="torso" pos="0 0 .45">
      <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><joint/>
      <geom fromto="-.3 0 0 .3 0 0"/>
      <body pos=".3 0 0"><joint name="fore"/><geom fromto="0 0 0 0 0 -.4"/></body>
      <body pos="-.3 0 0"><joint name="hind"/><geom fromto="0 0 0 0 0 -.4"/></body>
  </body></worldbody>
  <actuator>
    <motor joint="fore" gear="30" ctrlrange="-1 1"/><motor joint="hind" gear="30" ctrlrange="-1 1"/>
  </actuator>
</mujoco>"""


def write_urdf_dog(path="dog.urdf"):
    """It has no floor, motors or home pose, and its knees cannot be straight."""
    ball = '<sphere radius="0.02"/>'
    trunk = '<box size="0.4 0.2 0.08"/>'
    parts = [_LINK.format(name="trunk", z=0, mass=5, i=0.05, at=0, shape=trunk)]
    for leg, x, y in ("fl", 0.2, 0.1), ("fr", 0.2, -0.1), ("hl", -0.2, 0.1), ("hr", -0.2, -0.1):
        parent = "trunk"
        for link, xyz, axis, low, high, at in (
            ("hip", f"{x} {y} 0", "1 0 0", -0.8, 0.8, 0),
            ("thigh", "0 0 0", "0 1 0", -1, 2.5, -0.1),
            ("shin", "0 0 -0.2", "0 1 0", -2.6, -0.5, -0.2),
        ):
            name, joint = f"{leg}_{link}", {"xyz": xyz, "axis": axis, "low": low, "high": high}
            parts.append(_LINK.format(name=name, z=at / 2, mass=0.4, i=0.002, at=at, shape=ball))
            parts.append(_JOINT.format(name=name, parent=parent, **joint))
            parent = name
    Path(path).write_text(f'<robot name="dog">{"".join(parts)}</robot>')
    return Path(path).absolute()
