<mujoco model="arm push">
  <include file="studio.xml"/>
  <option timestep="0.02"/>
  <visual><map shadowclip=".6"/></visual>
  <default>
    <joint axis="0 0 1" armature=".05"/>
    <velocity kv="30" ctrlrange="-1.2 1.2" forcerange="-15 15"/>
    <default class="leg"><geom type="cylinder" size=".018 .24" material="dark"/></default>
  </default>
  <worldbody>
    <light/>
    <geom name="table" type="box" pos=".47 0 .48" size=".27 .34 .02" rgba=".85 .72 .54 1" conaffinity="1" friction=".5" priority="1" solref=".04 1"/>
    <geom class="leg" pos=".24 .3 .23"/><geom class="leg" pos=".24 -.3 .23"/>
    <geom class="leg" pos=".7 .3 .23"/><geom class="leg" pos=".7 -.3 .23"/>
    <geom type="cylinder" pos="0 0 .33" size=".065 .33"/>
    <geom type="cylinder" pos="0 0 .02" size=".14 .02" material="dark"/>
    <body name="upper_arm" pos="0 0 .7">
      <joint name="shoulder" range="-2.4 1"/>
      <geom type="cylinder" size=".07 .04" mass="0" material="dark"/>
      <geom type="capsule" fromto="0 0 0 .4 0 0" size=".036" mass="1"/>
      <body name="forearm" pos=".4 0 0">
        <joint name="elbow" range=".3 2.75"/>
        <geom type="cylinder" size=".048 .055" mass="0" material="dark"/>
        <geom type="capsule" fromto="0 0 .02 .4 0 .02" size=".028" mass=".6"/>
        <geom type="cylinder" pos=".4 0 .01" size=".034 .045" mass="0" material="dark"/>
        <geom type="cylinder" fromto=".4 0 0 .4 0 -.17" size=".011" mass="0"/>
        <geom pos=".4 0 -.176" size=".02" mass=".05" material="dark" conaffinity="1" friction=".6" priority="1" solref=".04 1"/>
        <site name="finger" pos=".4 0 -.176"/>
      </body>
    </body>
    <body name="block" pos=".47 0 .525">
      <freejoint name="block"/>
      <geom type="box" size=".035 .035 .025" mass=".2" material="accent" contype="1"/>
    </body>
    <body name="target" mocap="true" pos=".47 0 .5">
      <geom name="target" type="cylinder" size=".05 .001" material="goal" castshadow="false"/>
    </body>
  </worldbody>
  <actuator>
    <velocity name="shoulder" joint="shoulder"/>
    <velocity name="elbow" joint="elbow"/>
  </actuator>
</mujoco>
