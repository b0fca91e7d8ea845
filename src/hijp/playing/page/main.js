import { greeting } from "./connection.js";
import { find, write } from "./dom.js";
import { startRecording } from "./recording.js";
import { startSimulation } from "./simulation.js";

const about = await greeting;
for (const part of document.querySelectorAll("[data-kind]")) part.hidden = part.dataset.kind !== about.kind;
write("#subject", [...new Set([about.model, about.task, about.method].filter(Boolean))].join(" · "));
document.title = `${about.model} · hijp play`;
find("main").hidden = false;
(about.kind === "simulation" ? startSimulation : startRecording)(about);
