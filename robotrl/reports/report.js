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

// What is wider than the page says so, and fades out on the side where there is more.
for (const box of document.querySelectorAll(".scroll")) {
  const mark = () => {
    const beyond = box.scrollWidth - box.clientWidth;
    box.previousElementSibling.hidden = beyond < 2;
    box.classList.toggle("has-more", beyond - box.scrollLeft >= 2);
  };
  box.addEventListener("scroll", mark);
  new ResizeObserver(mark).observe(box);
}
