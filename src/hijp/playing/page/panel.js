// What both kinds of page show: the planner, the disturbance, the controller's signals and its imagined plan.

import { count, figure, find, make, write } from "./dom.js";

const PLANNERS = {
  lookahead: "Imagines where each of a few likely moves would lead, and takes the one that ends nearest.",
  stitched: "Heads straight for a near goal. For a far one it first moves the objects, and then the robot.",
  checked: "Imagines arriving after several lengths of time, every few chunks, and counts the best one down.",
  paced: "Judges how far the goal is, and acts to arrive that soon. No search.",
  horizon: "Imagines arriving after several lengths of time, and takes the way that lands nearest.",
  inverse: "Imagines one way to the goal, and follows all of it before it looks again.",
  cem: "Searches through thousands of random plans, so it stops to think.",
  random: "Ignores the goal and acts at random, for comparison.",
  still: "Ignores the goal and gives the zero action, for comparison.",
};
const DISTURBANCES = {
  "": "Spoil its pictures as a real camera would. The goal gets a draw of its own.",
  light: "Dimmer, tinted light, with a shade on one side.",
  sensor: "Noise and JPEG compression.",
  bump: "The camera has been knocked: shifted, turned and zoomed.",
  clutter: "Small things lie about that do not belong.",
  all: "Clutter, a bump, other light and noise together.",
  lens: "A cheap lens: bent lines, colour fringes and dark corners.",
};

/** Fills the side panel, and calls `choose` with each change. Returns the first choices. */
export function startPanel(about, choose) {
  const [planner, disturbance] = [find("#planner"), find("#disturbance")];
  let draw = 0;
  planner.append(...about.planners.map((name, i) => new Option(i ? name : `${name} (default)`, name)));
  disturbance.append(...["", ...about.disturbances].map(name => new Option(name || "none", name)));
  const choices = () => {
    write("#planner-note", PLANNERS[planner.value] ?? "One of this method's own planners.");
    write("#disturbance-note", DISTURBANCES[disturbance.value] ?? "");
    find("#draw").disabled = !disturbance.value;
    return { planner: planner.value, disturbance: disturbance.value || null, draw };
  };
  planner.onchange = disturbance.onchange = () => choose(choices());
  find("#draw").onclick = () => { draw += 1; choose(choices()); };
  return choices();
}

export function showSignals(signals) {
  write("#action_ms", `${figure(Number(signals.action_ms.toPrecision(2)))} ms`);
  write("#replans", `a plan every ${count(signals.execute_steps, "step")}`);
  const tones = { steps_to_go: "", reached: "good", unfamiliar: "bad" };
  const unlearnt = Object.keys(tones).filter(name => signals[name] === null);
  for (const [name, tone] of Object.entries(tones)) {
    const value = signals[name];
    const text = value === null ? "not learnt" : typeof value === "boolean" ? (value ? "yes" : "no") : String(value);
    write(`#${name}`, text, value === null ? "absent" : value ? tone : "");
  }
  write("#hold_reason", signals.hold_reason ? `It holds the robot still. ${signals.hold_reason}` : "none", signals.hold_reason ? "bad" : "");
  find("#unlearnt").hidden = !unlearnt.length;
  write("#unlearnt", `This model has not learnt to tell ${unlearnt.join(", ")}, so Python gives None.`);
}

export function showFilm(pictures, chunkSteps) {
  const film = find("#film");
  find("#no-film").hidden = !(find("#film-note").hidden = !pictures.length);
  if (film.children.length !== pictures.length) {
    film.replaceChildren(...pictures.map((_, i) => {
      const label = i ? `+${count(i * chunkSteps, "step")}` : "now";
      return make("figure", {}, make("img", { alt: `Imagined: ${label}` }), make("figcaption", {}, label));
    }));
  }
  pictures.forEach((picture, i) => { find("img", film.children[i]).src = picture; });
}
