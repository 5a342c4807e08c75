<mujoco>
  <!-- The car and the seascape that the cliff tasks share. -->
  <compiler angle="radian"/>
  <option timestep="0.02" integrator="implicitfast" cone="elliptic" tolerance="1e-4">
    <flag island="disable"/>
  </option>
  <size memory="256K"/>
  <statistic extent="10" center="0 0 0"/>
  <visual>
    <global fovy="50"/>
    <headlight ambient=".46 .47 .52" diffuse=".12 .12 .12" specular="0 0 0"/>
    <map znear=".05" zfar="120" fogstart="9" fogend="65" shadowclip=".45"/>
    <quality numquads="1" numslices="16"/>
    <rgba fog=".80 .88 .95 1"/>
  </visual>

  <asset>
    <material name="paint" rgba=".93 .22 .12 1" specular=".6" shininess=".7"/>
    <material name="trim" rgba=".12 .12 .14 1"/>
    <material name="glass" rgba=".10 .18 .26 1" specular=".9" shininess=".9"/>
    <material name="white" rgba=".95 .95 .93 1"/>
    <material name="lamp" rgba="1 .75 .3 1" emission=".8"/>
    <mesh name="hull" vertex="1.62 .46 -.12  1.62 -.46 -.12  1.62 .44 .10  1.62 -.44 .10
      .7 .62 .36  .7 -.62 .36  .7 .64 -.14  .7 -.64 -.14  -1.5 .62 -.10  -1.5 -.62 -.10
      -1.56 .60 .40  -1.56 -.60 .40"/>
    <mesh name="cabin" vertex=".66 .55 .35  .66 -.55 .35  .12 .46 .76  .12 -.46 .76
      -.66 .46 .76  -.66 -.46 .76  -1.12 .55 .38  -1.12 -.55 .38"/>
  </asset>

  <default>
    <geom contype="0" conaffinity="0" mass="0"/>
    <default class="brake">
      <damper kv="25" ctrlrange="0 1" forcerange="-250 250"/>
    </default>
    <default class="ground">
      <!-- Its friction is the tyres' grip. Scenery is drawn in its place. -->
      <geom type="box" conaffinity="1" priority="1" group="3" solref=".05 1"/>
    </default>
    <default class="wheel">
      <joint axis="0 1 0" armature=".6" damping=".05"/>
      <geom type="cylinder" zaxis="0 1 0" size=".36 .15" material="trim"/>
      <default class="tyre">
        <geom type="sphere" size=".36" mass="15" contype="1" group="3"/>
      </default>
      <default class="hub">
        <geom size=".19 .16" material="white"/>
      </default>
      <default class="steering">
        <joint axis="0 0 1" armature="2" damping="0"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="car" pos="0 0 .36">
      <freejoint name="car"/>
      <light mode="track" type="directional" pos="-2 -5 9" dir="2 5 -9" diffuse=".66 .62 .54"/>
      <site name="car_centre" group="3"/>
      <geom type="box" size="1.4 .6 .2" pos="0 0 .1" mass="300" contype="1" group="3"/>
      <geom type="mesh" mesh="hull" material="paint"/>
      <geom type="mesh" mesh="cabin" material="glass"/>
      <geom type="box" size=".42 .48 .02" pos="-.27 0 .77" material="paint"/>
      <geom type="box" size=".425 .11 .02" pos="-.27 0 .775" material="white"/>
      <geom type="box" size=".16 .7 .02" pos="-1.48 0 .62" material="white"/>
      <geom type="box" size=".06 .02 .11" pos="-1.44 .4 .5" material="trim"/>
      <geom type="box" size=".06 .02 .11" pos="-1.44 -.4 .5" material="trim"/>
      <geom type="box" size=".05 .6 .07" pos="-1.52 0 -.04" material="trim"/>
      <geom type="box" size=".02 .13 .04" pos="-1.55 .42 .26" material="lamp"/>
      <geom type="box" size=".02 .13 .04" pos="-1.55 -.42 .26" material="lamp"/>
      <geom type="box" size=".02 .1 .04" pos="1.62 .3 .02" material="lamp"/>
      <geom type="box" size=".02 .1 .04" pos="1.62 -.3 .02" material="lamp"/>
      <body name="front_left" pos="1.1 .76 0" childclass="wheel">
        <joint name="steer_left" class="steering"/>
        <joint name="front_left"/>
        <geom class="tyre"/><geom/><geom class="hub"/>
      </body>
      <body name="front_right" pos="1.1 -.76 0" childclass="wheel">
        <joint name="steer_right" class="steering"/>
        <joint name="front_right"/>
        <geom class="tyre"/><geom/><geom class="hub"/>
      </body>
      <body name="rear_left" pos="-1.1 .76 0" childclass="wheel">
        <joint name="rear_left"/>
        <geom class="tyre"/><geom/><geom class="hub"/>
      </body>
      <body name="rear_right" pos="-1.1 -.76 0" childclass="wheel">
        <joint name="rear_right"/>
        <geom class="tyre"/><geom/><geom class="hub"/>
      </body>
    </body>
  </worldbody>

  <tendon>
    <fixed name="driveshaft">
      <joint joint="front_left" coef=".25"/><joint joint="front_right" coef=".25"/>
      <joint joint="rear_left" coef=".25"/><joint joint="rear_right" coef=".25"/>
    </fixed>
  </tendon>

  <actuator>
    <!-- The motor weakens with speed. The brakes only ever resist, so the car cannot reverse. -->
    <general name="throttle" tendon="driveshaft" ctrlrange="0 1" gaintype="affine" gainprm="800 0 -10"/>
    <damper class="brake" name="brake_front_left" joint="front_left"/>
    <damper class="brake" name="brake_front_right" joint="front_right"/>
    <damper class="brake" name="brake_rear_left" joint="rear_left"/>
    <damper class="brake" name="brake_rear_right" joint="rear_right"/>
    <position name="steer_left" joint="steer_left" kp="3000" kv="300" ctrlrange="-.4 .4"/>
    <position name="steer_right" joint="steer_right" kp="3000" kv="300" ctrlrange="-.4 .4"/>
  </actuator>

  <sensor>
    <velocimeter name="velocity" site="car_centre"/>
    <gyro name="spin" site="car_centre"/>
  </sensor>
</mujoco>
