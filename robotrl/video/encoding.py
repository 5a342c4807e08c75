"""Streams frames into an MP4 or a GIF."""

import base64
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import imageio.v2 as imageio
import imageio_ffmpeg
import numpy as np

from robotrl.core.errors import RobotrlError
from robotrl.core.files import replacing

FPS = 25  # a GIF counts hundredths of a second, and this rate is exact there


class Recording(type(Path())):  # type: ignore[misc]
    """The path of a video. In a notebook, it shows the video."""

    def save_poster(self, path: Path) -> float:
        """Write a frame from the first third as a picture, and return the video's seconds."""
        frames, _ = imageio_ffmpeg.count_frames_and_secs(self.absolute())
        with imageio.get_reader(self.absolute()) as reader:
            imageio.imwrite(path, reader.get_data(frames // 3), quality=88)
        return frames / FPS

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
            _write_mp4(partial, frames, quality=23)
        else:
            _write_gif(partial, frames)
    return Recording(path)


def _write_mp4(path: Path, frames: Iterable[np.ndarray], quality: int) -> None:
    options = f"-crf {quality} -preset veryfast -movflags +faststart -g {2 * FPS}".split()
    options += ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"]  # browsers need even sides
    writer = imageio.get_writer(
        path.absolute(),
        format="FFMPEG",
        fps=FPS,
        codec="libx264",
        pixelformat="yuv420p",
        quality=None,
        macro_block_size=1,
        output_params=options,
    )
    with closing(writer):  # after an error, its own `with` would leave ffmpeg running
        for frame in frames:
            writer.append_data(frame)


def _write_gif(path: Path, frames: Iterable[np.ndarray]) -> None:
    """A good palette needs two passes, and frames wait for the second on disk, not in memory."""
    with tempfile.TemporaryDirectory() as folder:
        video, palette = Path(folder, "frames.mp4"), Path(folder, "palette.png")
        _write_mp4(video, frames, quality=0)
        _convert(video, "-vf", "palettegen=max_colors=128", "-update", "1", palette)
        _convert(video, "-i", palette, "-lavfi", "paletteuse=dither=none", path.absolute())


def _convert(video: Path, *options: str | Path) -> None:
    ffmpeg = imageio_ffmpeg.get_ffmpeg_exe()
    subprocess.run([ffmpeg, "-nostdin", "-v", "error", "-y", "-i", video, *options], check=True)
