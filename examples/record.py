"""Film the run that train.py made, beside its untrained self and the scripted driver."""

import robotrl
from robotrl.envs.cliff_car import scripted_driver

run = robotrl.load("runs/car")
drivers = {"untrained": run.snapshot(0).policy, "trained": run.policy, "scripted": scripted_driver}
print(robotrl.record(drivers, "CliffCar-v0", "videos/drivers.mp4"))
