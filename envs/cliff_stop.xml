<mujoco model="cliff stop">
  <include file="car.xml"/>
  <worldbody>
    <!-- The edge is at x = 0. -->
    <geom name="ground" class="ground" size="50 4 20" pos="-50 0 -20"/>
  </worldbody>
</mujoco>
