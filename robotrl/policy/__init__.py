"""The one policy type that every algorithm produces. No MuJoCo."""
