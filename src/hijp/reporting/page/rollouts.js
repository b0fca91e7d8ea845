{
  const clips = all("#rollouts .clip");
  const selects = all("#rollouts select");
  const wired = new Set();

  const wire = async (clip) => {
    wired.add(clip);
    const [video, slider, chart] = ["video", "input", ".chart"].map((selector) => clip.querySelector(selector));
    const show = (step) => {
      slider.value = step;
      clip.querySelector("output").value = slider.value;
      setSignal(chart, "step", Number(slider.value));
    };
    const jump = (step) => {
      show(step);
      seek(video, Number(slider.value));
    };
    slider.addEventListener("input", () => jump(slider.value));
    playWith(clip.querySelector(".play"), [video], () => show(stepOf(video)));
    jump(0);
    const view = await viewOf(chart);
    chart.addEventListener("click", (event) => {
      const left = chart.querySelector("svg").getBoundingClientRect().left + view.origin()[0] + view.padding().left;
      jump(Math.round(view.scale("x").invert(event.clientX - left)));
    });
  };

  // Each list offers only what the choices before it leave.
  const choose = () => {
    let matching = clips;
    for (const select of selects) {
      const valueOf = (clip) => clip.dataset[select.dataset.key];
      const values = [...new Set(matching.map(valueOf))];
      const value = values.includes(select.value) ? select.value : values[0];
      select.replaceChildren(...values.map((each) => new Option(each, each, false, each === value)));
      matching = matching.filter((clip) => valueOf(clip) === value);
    }
    all("#rollouts video").forEach((video) => video.pause());
    showOnly(clips, clips.indexOf(matching[0]));
    if (!wired.has(matching[0])) wire(matching[0]);
  };

  selects.forEach((select) => select.addEventListener("change", choose));
  if (clips.length) choose();
}
