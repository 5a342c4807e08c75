// A cursor over each episode's plots follows its video, and a click there seeks.
for (const episode of document.querySelectorAll(".episode")) {
  const video = episode.querySelector("video");
  const traces = episode.querySelector(".traces");
  const cursor = episode.querySelector(".cursor");
  const left = Number(traces.dataset.left);
  const span = Number(traces.dataset.right) - left;

  const follow = () => {
    cursor.style.left = `${100 * (left + span * (video.currentTime / video.duration || 0))}%`;
  };
  const animate = () => {
    follow();
    if (!video.paused) requestAnimationFrame(animate);
  };
  video.addEventListener("play", animate);
  video.addEventListener("timeupdate", follow);
  follow();

  traces.addEventListener("click", (event) => {
    const box = traces.getBoundingClientRect();
    const share = ((event.clientX - box.left) / box.width - left) / span;
    if (video.duration) video.currentTime = video.duration * Math.min(1, Math.max(0, share));
  });
}
