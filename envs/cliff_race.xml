<mujoco model="cliff race">
  <include file="cliff_car.xml"/>
  <option timestep="0.0333333333333333"/>
  <asset>
    <material name="ghost" rgba=".75 .95 1 .4" emission=".6" specular="0"/>
  </asset>
  <worldbody>
    <!-- A car at the grip limit. It is only drawn. -->
    <body name="ghost" mocap="true">
      <geom type="mesh" mesh="hull" material="ghost" pos="0 0 .36" castshadow="false"/>
      <geom type="mesh" mesh="cabin" material="ghost" pos="0 0 .36" castshadow="false"/>
    </body>
  </worldbody>
</mujoco>
