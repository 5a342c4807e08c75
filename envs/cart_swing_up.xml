<mujoco model="cart swing-up">
  <include file="studio.xml"/>
  <visual>
    <map shadowclip="2.5"/>
  </visual>
  <option timestep="0.0125"><flag contact="disable"/></option>
  <worldbody>
    <light/>
    <geom type="capsule" fromto="-2 0 1.2 2 0 1.2" size=".025" material="dark"/>
    <geom type="box" pos="-2 0 .65" size=".04 .07 .65"/>
    <geom type="box" pos="2 0 .65" size=".04 .07 .65"/>
    <geom type="box" pos="-2 0 .02" size=".16 .3 .02" material="dark"/>
    <geom type="box" pos="2 0 .02" size=".16 .3 .02" material="dark"/>
    <body name="cart" pos="0 0 1.2">
      <joint name="slide" type="slide" axis="1 0 0" damping=".1" range="-1.8 1.8"/>
      <geom type="box" size=".17 .08 .08" mass="1" material="dark"/>
      <body name="pole" pos="0 -.12 0">
        <joint name="hinge" axis="0 1 0" damping=".002"/>
        <geom type="cylinder" zaxis="0 1 0" size=".05 .04" mass="0"/>
        <geom type="capsule" fromto="0 0 0 0 0 .9" size=".025" mass=".1" material="accent"/>
        <geom pos="0 0 .9" size=".06" mass=".05" material="accent"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="force" joint="slide" gear="12" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
