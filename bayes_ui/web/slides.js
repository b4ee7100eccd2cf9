// Runs a lesson that was exported as one HTML file, with all of its steps and frames embedded as JSON.
// export/lesson_html.py concatenates the imported modules with this file, so each import must stay on one line.
import { FrameRenderer } from "./modules/frame-renderer.js";
import { LessonPlayer } from "./modules/lesson-player.js";

/**
 * @typedef {object} ExportedLesson
 * @property {{text: string, prediction: string, reel: number}[]} steps `reel` is an index into `reels`.
 * @property {{player: object, charts: object[], hasTable: boolean, frames: object}[]} reels The distinct
 *   animations, which steps can share. `player` is part of a StepData, and `frames` is a FrameData.
 * @property {string} table The output name of the table in each FrameData.
 */

const CHART_FONT_SCALE = 0.92;
const EMBED_OPTIONS = { mode: "vega-lite", renderer: "svg", actions: false, tooltip: false, defaultStyle: false };

/** @type {ExportedLesson} */
const lesson = JSON.parse(document.querySelector("#lesson").textContent);
const rootElement = document.documentElement;
const outputContainer = document.querySelector(".stage");
let frameRenderer;
let embeddedCharts = [];
let currentAnimation;
let renderQueue = Promise.resolve();

const player = new LessonPlayer({
  renderFrame: () => frameRenderer?.renderFrame(player.frameIndex),
  onFrameSelected: () => {},
  onStepRequested: showStep,
});

function showStep(stepIndex) {
  const { text, prediction, reel: animationIndex } = lesson.steps[stepIndex];
  currentAnimation = lesson.reels[animationIndex];
  document.querySelector(".text").textContent = text;
  frameRenderer = null;
  player.loadStep({ ...currentAnimation.player, prediction, step: stepIndex, steps: lesson.steps.length });
  scheduleRender();
}

function scheduleRender() {
  rootElement.classList.remove("ready");
  renderQueue = renderQueue.then(renderOutputs).catch(reportError);
}

// `margins` are in em, and `fontSize` is in pixels.
function embedChart(container, { spec, margins }, fontSize) {
  const padding = Object.fromEntries(Object.entries(margins).map(([side, em]) => [side, Math.round(fontSize * em)]));
  const params = spec.params.map((param) => (param.name === "em" ? { ...param, value: fontSize } : param));
  const size = { width: container.clientWidth, height: container.clientHeight };
  const sizedSpec = { ...structuredClone(spec), params, padding, background: null, ...size };
  return vegaEmbed(container, sizedSpec, { ...EMBED_OPTIONS });
}

async function renderOutputs() {
  const animation = currentAnimation;
  frameRenderer = null;
  for (const chart of embeddedCharts) chart.finalize();
  const table = Object.assign(document.createElement("div"), { className: "numbers", hidden: !animation.hasTable });
  table.dataset.part = lesson.table;
  const containers = animation.charts.map(({ name }) =>
    Object.assign(document.createElement("div"), { className: "chart", role: "img", ariaLabel: name }),
  );
  outputContainer.replaceChildren(table, ...containers);
  const fontSize = CHART_FONT_SCALE * parseFloat(getComputedStyle(document.body).fontSize);
  const embedPromises = animation.charts.map((chart, index) => embedChart(containers[index], chart, fontSize));
  embeddedCharts = await Promise.all(embedPromises);
  // Vega overwrites each container's aria-label, by which FrameRenderer finds the chart.
  for (const [index, { name }] of animation.charts.entries()) containers[index].ariaLabel = name;
  // The step may have changed during embedding, in which case another render is already queued.
  if (animation !== currentAnimation) return;
  frameRenderer = new FrameRenderer(animation.frames);
  player.render();
  rootElement.classList.add("ready");
}

document.querySelector("main").append(player.root);
for (const type of ["keydown", "keyup"]) addEventListener(type, (event) => player.handleKey(event), true);
const presentButton = document.querySelector(".present");
presentButton.hidden = !document.fullscreenEnabled;
presentButton.onclick = () => {
  if (document.fullscreenElement) document.exitFullscreen();
  else rootElement.requestFullscreen();
};
document.onfullscreenchange = () => {
  presentButton.textContent = document.fullscreenElement ? "Exit" : "Present";
};
showStep(0);
new ResizeObserver(scheduleRender).observe(outputContainer);
