for (const sample of all("#sample")) {
  const frames = all("#hindsight .film button");
  const last = frames.length - 1;
  let anchor, goal;

  const show = (...pair) => {
    [anchor, goal] = pair;
    frames.forEach((frame, i) => {
      const part = i === anchor ? "anchor" : i === goal ? "goal" : "";
      frame.className = part || (i > anchor && i < goal ? "between" : "");
      frame.setAttribute("aria-pressed", Boolean(part));
      frame.querySelector("span").textContent = part || i;
    });
    document.getElementById("pair").value =
      goal === null
        ? `Anchor ${anchor}. Now pick a later frame as its goal.`
        : `Anchor ${anchor}, goal ${goal}, ${goal - anchor} frames on. The target is chunk ${anchor}:`;
    showOnly(all("#hindsight .target"), anchor);
  };

  frames.forEach((frame, i) =>
    frame.addEventListener("click", () => {
      if (i === last || (goal === null && i > anchor)) show(anchor, i);
      else show(i, null);
    }),
  );
  sample.addEventListener("click", () => {
    const first = Math.floor(Math.random() * last);
    show(first, first + 1 + Math.floor(Math.random() * (last - first)));
  });
  show(Math.min(2, last - 1), Math.min(9, last));
}
