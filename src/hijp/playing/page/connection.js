// One message is under way at a time, so a slow model is never asked more than it can answer.

import { find, write } from "./dom.js";

const socket = new WebSocket(`ws://${location.host}/socket`);
const next = () => new Promise(resolve => { socket.onmessage = event => resolve(JSON.parse(event.data)); });

export const greeting = next();

export function warn(text) {
  write("#alert span", text);
  find("#alert").hidden = !text;
}

export async function ask(wish) {
  const slow = setTimeout(() => document.body.classList.add("waiting"), 400);
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(wish));
  const answer = await next();
  clearTimeout(slow);
  document.body.classList.toggle("waiting", false);
  warn(answer.error ?? "");
  return answer;
}

socket.onclose = () => {
  warn("The connection to hijp play is lost. If it has stopped, run the command again, then reload.");
  find("main").inert = true;
};
find("#reload").onclick = () => location.reload();
