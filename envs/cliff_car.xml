<mujoco model="cliff car">
  <include file="car.xml"/>
  <worldbody>
    <!-- The piece of road under the car. The task lays it along the road before each step, so a
         road of any length costs one box. Moving it drags nothing: mocap bodies have no velocity. -->
    <body name="road" mocap="true">
      <geom name="ground" class="ground" size="6 3 20" pos="0 0 -20"/>
    </body>
  </worldbody>
</mujoco>
