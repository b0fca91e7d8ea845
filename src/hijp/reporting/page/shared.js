const SPECS = JSON.parse(document.getElementById("specs").textContent);
const views = new Map();
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// A chart takes its width from the page, so it is drawn only once it shows.
function viewOf(chart) {
  if (!views.has(chart)) {
    const embedded = vegaEmbed(chart, SPECS[chart.dataset.spec], { actions: false, renderer: "svg" });
    views.set(chart, embedded.then((result) => result.view));
  }
  return views.get(chart);
}

async function setSignal(chart, name, value) {
  await (await viewOf(chart)).signal(name, value).runAsync();
}

function showOnly(elements, index) {
  elements.forEach((element, i) => (element.hidden = i !== index));
  for (const chart of all(".chart", elements[index])) {
    viewOf(chart).then(() => window.dispatchEvent(new Event("resize")));
  }
}

function switchBetween(buttons, elements) {
  const choose = (index) => {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
    showOnly(elements, index);
  };
  buttons.forEach((button, i) => button.addEventListener("click", () => choose(i)));
  if (buttons.length) choose(0);
}

const stepOf = (video) => Math.floor(video.currentTime * STEPS_PER_SECOND + 1e-6);

function seek(video, step) {
  video.currentTime = (step + 0.5) / STEPS_PER_SECOND;
}

// One button plays and pauses some videos. `onFrame` runs while any of them plays.
function playWith(button, videos, onFrame) {
  const label = button.textContent;
  const playing = () => videos.some((video) => !video.paused);
  const follow = () => {
    onFrame();
    button.textContent = playing() ? "Pause" : label;
    if (playing()) requestAnimationFrame(follow);
  };
  button.addEventListener("click", () => {
    if (playing()) return videos.forEach((video) => video.pause());
    const unfinished = videos.filter((video) => !video.ended);
    for (const video of unfinished.length ? unfinished : videos) {
      video.play().catch((error) => {
        if (error.name !== "AbortError") throw error; // A pause came before the first frame.
      });
    }
    requestAnimationFrame(follow);
  });
}
