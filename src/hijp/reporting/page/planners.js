for (const slider of all("#replan")) {
  const sides = all("#planners .side");
  const videos = all("#planners video");
  const planSteps = Number(slider.dataset.steps);

  const show = (replan) => {
    slider.value = replan;
    document.getElementById("replan-number").value = `${replan + 1} of ${Number(slider.max) + 1}`;
    for (const side of sides) {
      const total = (name) => JSON.parse(side.dataset[name]).slice(0, replan + 1).at(-1);
      const time = (1000 * total("seconds")).toLocaleString("en", { maximumSignificantDigits: 3 });
      side.querySelector(".count").textContent = `${total("transitions").toLocaleString("en")} transitions, ${time} ms`;
    }
    setSignal(document.querySelector("#planners .chart"), "replan", replan);
  };

  slider.addEventListener("input", () => {
    videos.forEach((video) => seek(video, slider.value * planSteps));
    show(Number(slider.value));
  });
  playWith(document.getElementById("play-both"), videos, () => {
    const replan = Math.min(Math.floor(Math.max(...videos.map(stepOf)) / planSteps), Number(slider.max));
    if (replan !== Number(slider.value)) show(replan);
  });
  show(0);
}
