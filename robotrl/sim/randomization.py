"""Domain randomisation: settings that every task has."""

from pydantic import Field, ValidationInfo, field_validator

from robotrl.core.settings import Range, Settings

UNCHANGED = (1.0, 1.0)
_MAX_DELAY, _MAX_LATENCY = 100, 1.0


class Randomization(Settings):
    """Ranges are drawn anew for each episode. By default nothing is randomised."""

    mass_scale: Range = UNCHANGED  # of each body, apart
    payload_mass: Range = (0, 0)  # kg, added to the subject
    mass_offset: float = Field(
        0.0, ge=0
    )  # metres, at most, that the subject's centre of mass moves
    friction_scale: Range = UNCHANGED  # of all contacts, together
    motor_scale: Range = UNCHANGED  # of each actuator, apart
    gain_scale: Range = UNCHANGED  # of each servo's kp and kd, apart
    action_delay: Range = (0, 0)  # in control steps
    action_latency: Range = (0, 0)  # in seconds
    sensor_noise: float = Field(0.0, ge=0)  # standard deviation, added to each observed number
    push_speed: float = Field(0.0, ge=0)  # m/s that a horizontal shove adds, at most
    push_interval: float = Field(3.0, gt=0)  # mean seconds between shoves
    ground_roughness: float = Field(0.0, ge=0, le=1)  # metres from the lowest bump to the highest
    ground_steps: float = Field(0.0, ge=0, le=1)  # metres that each stair rises
    ground_slope: float = Field(0.0, ge=0, le=45)  # degrees, at most

    @field_validator(
        "mass_scale",
        "friction_scale",
        "motor_scale",
        "gain_scale",
        "action_delay",
        "action_latency",
    )
    @classmethod
    def _is_possible(cls, ends: tuple[float, float], info: ValidationInfo) -> tuple[float, float]:
        if info.field_name == "mass_scale" and ends[0] <= 0:
            raise ValueError("it must be above 0")
        if ends[0] < 0:
            raise ValueError("it must be 0 or more")
        if info.field_name == "action_delay" and any(e % 1 or e > _MAX_DELAY for e in ends):
            raise ValueError(f"it counts whole control steps, at most {_MAX_DELAY}")
        if info.field_name == "action_latency" and ends[1] > _MAX_LATENCY:
            raise ValueError(f"it is in seconds, at most {_MAX_LATENCY:g}")
        return ends
