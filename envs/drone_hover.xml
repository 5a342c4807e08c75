<mujoco model="drone">
  <include file="studio.xml"/>
  <option timestep="0.02"/>
  <default>
    <!-- Half of full thrust holds the drone up. -->
    <motor ctrlrange="0 4.905"/>
    <default class="rotor"><geom type="cylinder" size=".1 .002" mass="0" rgba=".16 .18 .22 .35"/></default>
    <default class="motor"><geom type="cylinder" size=".02 .022" mass=".1" material="dark"/></default>
  </default>
  <worldbody>
    <body name="drone" pos="0 0 1.5">
      <freejoint name="drone"/>
      <light/>
      <site name="imu"/>
      <geom type="ellipsoid" size=".11 .065 .04" mass=".5" material="accent"/>
      <geom pos=".1 0 -.01" size=".024" mass="0" material="dark"/>
      <geom type="box" size=".17 .17 .035" mass="0" contype="1" group="3"/>
      <geom type="capsule" fromto=".15 .15 0 -.15 -.15 0" size=".012" mass=".05"/>
      <geom type="capsule" fromto=".15 -.15 0 -.15 .15 0" size=".012" mass=".05"/>
      <site name="front_left" pos=".15 .15 0"/>
      <site name="front_right" pos=".15 -.15 0"/>
      <site name="rear_left" pos="-.15 .15 0"/>
      <site name="rear_right" pos="-.15 -.15 0"/>
      <geom class="motor" pos=".15 .15 .005"/><geom class="rotor" pos=".15 .15 .032"/>
      <geom class="motor" pos=".15 -.15 .005"/><geom class="rotor" pos=".15 -.15 .032"/>
      <geom class="motor" pos="-.15 .15 .005"/><geom class="rotor" pos="-.15 .15 .032"/>
      <geom class="motor" pos="-.15 -.15 .005"/><geom class="rotor" pos="-.15 -.15 .032"/>
    </body>
    <body name="waypoint" mocap="true" pos="0 0 1.5">
      <geom size=".12" material="goal"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="front_left" site="front_left" gear="0 0 1 0 0 .03"/>
    <motor name="front_right" site="front_right" gear="0 0 1 0 0 -.03"/>
    <motor name="rear_left" site="rear_left" gear="0 0 1 0 0 -.03"/>
    <motor name="rear_right" site="rear_right" gear="0 0 1 0 0 .03"/>
  </actuator>
  <sensor>
    <velocimeter name="velocity" site="imu"/>
    <gyro name="spin" site="imu"/>
  </sensor>
</mujoco>
