<mujoco>
  <!-- The look that the indoor tasks share. Geoms are for show unless they say otherwise. -->
  <compiler angle="radian"/>
  <option integrator="implicitfast" tolerance="1e-4">
    <flag island="disable"/>
  </option>
  <size memory="256K"/>
  <statistic extent="2" center="0 0 0"/>
  <visual>
    <headlight ambient=".5 .5 .53" diffuse=".2 .2 .2" specular="0 0 0"/>
    <map znear=".02" zfar="30" fogstart="3" fogend="11" shadowclip="1.5"/>
    <quality numquads="1"/>
    <rgba fog=".86 .9 .95 1"/>
  </visual>
  <asset>
    <texture type="skybox" builtin="flat" rgb1=".86 .9 .95" rgb2=".86 .9 .95" width="8" height="48"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".66 .71 .78" rgb2=".61 .66 .74" width="64" height="64"/>
    <material name="floor" texture="tiles" texrepeat="2 2" texuniform="true" specular="0"/>
    <material name="accent" rgba=".96 .42 .14 1" specular=".4"/>
    <material name="shell" rgba=".93 .94 .95 1" specular=".4"/>
    <material name="dark" rgba=".16 .18 .22 1" specular=".3"/>
    <material name="goal" rgba=".15 .78 .45 .55" emission=".4"/>
  </asset>
  <default>
    <geom contype="0" conaffinity="0" material="shell"/>
    <site group="3"/>
    <light type="directional" mode="track" pos="1 -1.5 4" dir="-1 1.5 -4" diffuse=".5 .48 .44"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="60 60 60" material="floor" conaffinity="1"/>
  </worldbody>
</mujoco>
