"""Streams frames into an MP4 or a GIF."""

import base64
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path

import imageio.v2 as imageio
import imageio_ffmpeg
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.core.files import replacing

FPS = 25  # a GIF counts hundredths of a second, and this rate is exact there
_QUALITY = 23  # x264's constant rate factor


class Recording(type(Path())):  # type: ignore[misc]
    """The path of a video. In a notebook, it shows the video."""

    def save_poster(self, path: Path) -> float:
        """Write a frame from the first third as a picture, and return the video's seconds."""
        frames, _ = imageio_ffmpeg.count_frames_and_secs(self.absolute())
        with imageio.get_reader(self.absolute()) as reader:
            imageio.imwrite(path, reader.get_data(frames // 3), quality=88)
        return frames / FPS

    def crop(self, box: tuple[int, int, int, int], path: Path) -> "Recording":
        """Write the part at (x, y, width, height) as an MP4 of its own."""
        x, y, width, height = box
        with replacing(path) as partial:
            options = _h264(_QUALITY, f"crop={width}:{height}:{x}:{y}")
            _ffmpeg("-i", self.absolute(), *options, out=partial)
        return Recording(path)

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.read_bytes()).decode()
        if self.suffix.lower() == ".gif":
            return f'<img src="data:image/gif;base64,{data}">'
        return f'<video controls src="data:video/mp4;base64,{data}"></video>'


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise RobotrlError(f"A video's name must end in .mp4 or .gif, and '{path}' does not.")


def write_video(path: Path, frames: Iterable[np.ndarray]) -> Recording:
    """An existing file is replaced only once the new one is whole."""
    check_format(path)
    with replacing(path) as partial:
        if path.suffix.lower() == ".mp4":
            _write_mp4(partial, frames, _QUALITY)
        else:
            _write_gif(partial, frames)
    return Recording(path)


def _write_mp4(path: Path, frames: Iterable[np.ndarray], quality: int) -> None:
    first = next(rest := iter(frames))
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {FPS} -i -".split()
    _ffmpeg(*source, *_h264(quality), out=path, frames=chain([first], rest))


def _h264(quality: int, *filters: str) -> list[str]:
    even = "pad=ceil(iw/2)*2:ceil(ih/2)*2"  # browsers need even sides
    options = f"-c:v libx264 -pix_fmt yuv420p -crf {quality} -preset veryfast -g {2 * FPS}"
    return [*options.split(), "-movflags", "+faststart", "-vf", ",".join([*filters, even])]


def _write_gif(path: Path, frames: Iterable[np.ndarray]) -> None:
    """A good palette needs two passes, and frames wait for the second on disk, not in memory."""
    with tempfile.TemporaryDirectory() as folder:
        video, palette = Path(folder, "frames.mp4"), Path(folder, "palette.png")
        _write_mp4(video, frames, quality=0)
        _ffmpeg("-i", video, "-vf", "palettegen=max_colors=128", "-update", "1", out=palette)
        _ffmpeg("-i", video, "-i", palette, "-lavfi", "paletteuse=dither=none", out=path)


def _ffmpeg(*options: str | Path, out: Path, frames: Iterable[np.ndarray] = ()) -> None:
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *options, out.absolute()]
    with (
        ThreadPoolExecutor(1) as reader,
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process,
    ):
        assert process.stdin and process.stderr
        complaints = reader.submit(process.stderr.read)
        try:
            with suppress(BrokenPipeError), process.stdin:  # if it stopped early, it says why
                for frame in frames:
                    process.stdin.write(frame.tobytes())
        except BaseException:
            process.kill()
            raise
        said = complaints.result().decode(errors="replace").strip()
    if process.returncode or said:  # some versions end with status 0 on a full disk
        reason = said.splitlines()[0] if said else f"it ended with status {process.returncode}"
        raise RobotrlError(f"ffmpeg could not write a video into '{out.parent}': {reason}")
