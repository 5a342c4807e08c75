<mujoco model="quadruped">
  <include file="studio.xml"/>
  <option timestep="0.01"/>
  <visual><map shadowclip=".6"/></visual>
  <default>
    <joint armature=".02" damping=".1"/>
    <position kp="50" kv="1.2" forcerange="-25 25" inheritrange="1"/>
    <default class="roll"><joint axis="1 0 0" range="-.5 .5"/></default>
    <default class="hip">
      <joint axis="0 1 0" range="-.3 1.8"/>
      <geom type="cylinder" zaxis="0 1 0" size=".045 .028" mass=".4" material="dark"/>
    </default>
    <default class="knee"><joint axis="0 1 0" range="-2.6 -.4"/></default>
    <default class="thigh"><geom type="capsule" fromto="0 0 0 0 0 -.2" size=".024" mass=".5"/></default>
    <default class="shin"><geom type="capsule" fromto="0 0 0 0 0 -.2" size=".014" mass=".15" material="dark"/></default>
    <default class="foot"><geom pos="0 0 -.2" size=".022" mass=".05" material="accent" contype="1"/></default>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 .42">
      <freejoint/>
      <light/>
      <site name="imu"/>
      <geom type="box" size=".23 .085 .045" mass="6" contype="1"/>
      <geom type="box" pos="-.01 0 .05" size=".15 .065 .014" mass="0" material="accent"/>
      <geom type="capsule" fromto=".24 -.04 .01 .24 .04 .01" size=".036" mass="0" material="dark"/>
      <body name="front_left_thigh" pos=".19 .12 0">
        <joint name="front_left_roll" class="roll"/><joint name="front_left_hip" class="hip"/>
        <geom class="hip"/><geom class="thigh"/>
        <body name="front_left_shin" pos="0 0 -.2">
          <joint name="front_left_knee" class="knee"/>
          <geom class="shin"/><geom class="foot"/><site name="front_left" pos="0 0 -.2"/>
        </body>
      </body>
      <body name="front_right_thigh" pos=".19 -.12 0">
        <joint name="front_right_roll" class="roll"/><joint name="front_right_hip" class="hip"/>
        <geom class="hip"/><geom class="thigh"/>
        <body name="front_right_shin" pos="0 0 -.2">
          <joint name="front_right_knee" class="knee"/>
          <geom class="shin"/><geom class="foot"/><site name="front_right" pos="0 0 -.2"/>
        </body>
      </body>
      <body name="rear_left_thigh" pos="-.19 .12 0">
        <joint name="rear_left_roll" class="roll"/><joint name="rear_left_hip" class="hip"/>
        <geom class="hip"/><geom class="thigh"/>
        <body name="rear_left_shin" pos="0 0 -.2">
          <joint name="rear_left_knee" class="knee"/>
          <geom class="shin"/><geom class="foot"/><site name="rear_left" pos="0 0 -.2"/>
        </body>
      </body>
      <body name="rear_right_thigh" pos="-.19 -.12 0">
        <joint name="rear_right_roll" class="roll"/><joint name="rear_right_hip" class="hip"/>
        <geom class="hip"/><geom class="thigh"/>
        <body name="rear_right_shin" pos="0 0 -.2">
          <joint name="rear_right_knee" class="knee"/>
          <geom class="shin"/><geom class="foot"/><site name="rear_right" pos="0 0 -.2"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="front_left_roll" joint="front_left_roll"/>
    <position name="front_left_hip" joint="front_left_hip"/>
    <position name="front_left_knee" joint="front_left_knee"/>
    <position name="front_right_roll" joint="front_right_roll"/>
    <position name="front_right_hip" joint="front_right_hip"/>
    <position name="front_right_knee" joint="front_right_knee"/>
    <position name="rear_left_roll" joint="rear_left_roll"/>
    <position name="rear_left_hip" joint="rear_left_hip"/>
    <position name="rear_left_knee" joint="rear_left_knee"/>
    <position name="rear_right_roll" joint="rear_right_roll"/>
    <position name="rear_right_hip" joint="rear_right_hip"/>
    <position name="rear_right_knee" joint="rear_right_knee"/>
  </actuator>
  <sensor>
    <velocimeter name="velocity" site="imu"/>
    <gyro name="spin" site="imu"/>
  </sensor>
  <keyframe>
    <key name="home" qpos="0 0 .315 1 0 0 0  0 .75 -1.5  0 .75 -1.5  0 .75 -1.5  0 .75 -1.5"/>
  </keyframe>
</mujoco>
