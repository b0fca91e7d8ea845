// Rings to drag over a picture, or sliders under it for a task that has no handles.

import { find, make } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_SHARE = 0.03, MARGIN = 0.02, REACH = 0.15;
const within = (value, margin = 0) => Math.min(Math.max(value, margin), 1 - margin);

/** Returns the function that puts a figure's handles in their places. `move(name, x, y, held)` hears of drags. */
export function handlesOf(figure, areRings, move) {
  const made = new Map(), places = new Map();
  if (areRings) followPointer(find(".view", figure), places, move);
  return now => {
    for (const [name, place] of Object.entries(now)) {
      if (!made.has(name)) made.set(name, (areRings ? ring : slider)(figure, name, (...to) => move(name, ...to)));
      places.set(name, place.map(value => within(value, areRings ? MARGIN : 0)));
      made.get(name)(places.get(name));
    }
  };
}

/** A moving ring is hard to hit, so a mouse takes the nearest. A finger beside the rings scrolls the page. */
function followPointer(view, places, move) {
  let held;
  const pointer = event => {
    const box = view.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  };
  view.onpointerdown = event => {
    if (held || event.button || (event.pointerType === "touch" && !event.target.matches(".ring"))) return;
    const [x, y] = pointer(event);
    const grips = [...places].map(([name, place]) => ({ name, grip: [x - place[0], y - place[1]] }));
    const [nearest] = grips.sort((a, b) => Math.hypot(...a.grip) - Math.hypot(...b.grip));
    if (!nearest || Math.hypot(...nearest.grip) > REACH) return;
    held = { ...nearest, id: event.pointerId };
    view.setPointerCapture(held.id);
    view.onpointermove(event);
  };
  view.onpointermove = event => {
    if (held?.id !== event.pointerId) return;
    held.place = pointer(event).map((value, i) => within(value - held.grip[i]));
    move(held.name, ...held.place, true);
  };
  view.onpointerup = view.onpointercancel = event => {
    if (held?.id !== event.pointerId) return;
    move(held.name, ...held.place, false);
    held = null;
  };
}

function ring(figure, name, move) {
  const button = make("button", { className: "ring", ariaLabel: `${name} in the ${figure.id}` }, make("span", {}, name));
  let place;
  button.onkeydown = event => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    place = place.map((value, i) => within(value + KEY_SHARE * ARROWS[event.key][i]));
    move(...place, false);
  };
  find(".view", figure).append(button);
  return now => {
    place = now;
    button.style.translate = `${100 * place[0]}cqw ${100 * place[1]}cqw`;
  };
}

function slider(figure, name, move) {
  const input = make("input", { type: "range", max: 1, step: 0.01, ariaLabel: `${name} in the ${figure.id}` });
  let held = false;
  input.oninput = input.onchange = event => move(input.valueAsNumber, 0, (held = event.type === "input"));
  input.onpointerup = () => held && move(input.valueAsNumber, 0, (held = false));
  figure.append(make("label", { className: "slider" }, make("span", {}, name), input));
  return ([value]) => { if (!held) input.value = value; };
}
