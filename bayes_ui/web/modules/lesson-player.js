// The playback controls for one step of a lesson, which the app and the exported lesson file share.
// export/lesson_html.py concatenates this module with others, so its top-level names must be unique among them.
import { setText } from "./dom.js";

/**
 * One step of a lesson. lessons/step_frames.py supplies the first four fields.
 * @typedef {object} StepData
 * @property {string} key The ID of the step's frames.
 * @property {string} control The name of the control that the frames vary.
 * @property {string[][]} words A [valueLabel, explanation, formula] tuple for each frame.
 * @property {number} start The index of the initial frame.
 * @property {number} step The index of this step.
 * @property {number} steps The number of steps in the lesson.
 * @property {string} prediction A question that is shown until the result is revealed, or "".
 * @property {?number} [frame] The index of the frame at which to resume.
 * @property {boolean} [editing] Whether the lesson editor is open, which skips the prediction.
 */

const PLAYBACK_DURATION_MS = 10000;
const PLAYER_HTML = `
  <p class="point" role="status"></p>
  <div class="transport">
    <button class="reveal">Show what happens</button>
    <button class="back" aria-label="Move back">‹</button>
    <button class="play">Play</button>
    <button class="forward" aria-label="Move forward">›</button>
    <label><span class="label"></span><input type="range" min="0" step="1" /></label>
    <span class="steps">
      <button class="earlier" aria-label="Previous step">Previous</button><span class="place"></span>
      <button class="later">Next step</button>
    </span>
  </div>
  <details><summary>The formula</summary><p class="formula"></p></details>`;

/**
 * The player's controls. `host` has three callbacks: `renderFrame()` renders the frame at `frameIndex`,
 * `onFrameSelected(frameIndex)` reports where movement stopped, and `onStepRequested(stepIndex)` changes step.
 */
export class LessonPlayer {
  root = Object.assign(document.createElement("div"), { className: "panel player", innerHTML: PLAYER_HTML });
  range = this.findElement("input");

  constructor(host) {
    this.host = host;
    this.range.oninput = () => {
      this.pause();
      this.render();
    };
    this.range.onchange = () => this.commitFrame();
    const moveAndCommit = (offset) => {
      this.moveFrame(offset);
      this.commitFrame();
    };
    this.findElement(".reveal").onclick = () => this.revealResult();
    this.findElement(".back").onclick = () => moveAndCommit(-1);
    this.findElement(".forward").onclick = () => moveAndCommit(1);
    this.findElement(".play").onclick = () => {
      if (this.playbackTimer) this.commitFrame();
      else this.play();
    };
    this.findElement(".earlier").onclick = () => this.moveStep(-1);
    this.findElement(".later").onclick = () => this.moveStep(1);
  }

  findElement(selector) {
    return this.root.querySelector(selector);
  }

  get frameIndex() {
    return this.range.valueAsNumber;
  }

  get frameCount() {
    return this.stepData.words.length;
  }

  get isAtLastFrame() {
    return this.frameIndex === this.frameCount - 1;
  }

  /** Display a StepData. Playback is reset only if the frames, the step index or the prediction changed. */
  loadStep(stepData) {
    const needsReset = ["key", "step", "prediction"].some((field) => this.stepData?.[field] !== stepData[field]);
    this.stepData = stepData;
    if (needsReset) {
      this.pause();
      this.isResultHidden = Boolean(stepData.prediction) && !stepData.editing;
      const value = this.isResultHidden ? stepData.start : (stepData.frame ?? stepData.start);
      Object.assign(this.range, { max: this.frameCount - 1, value, ariaLabel: stepData.control });
    }
    const { step: stepIndex, steps: stepCount } = stepData;
    this.findElement(".steps").hidden = stepCount < 2;
    this.findElement(".place").textContent = `${stepIndex + 1} of ${stepCount}`;
    this.findElement(".earlier").disabled = stepIndex === 0;
    this.findElement(".later").disabled = stepIndex === stepCount - 1;
    this.render();
  }

  render() {
    const [valueLabel, explanation, formula] = this.stepData.words[this.frameIndex];
    setText(this.findElement(".label"), valueLabel);
    setText(this.findElement(".point"), this.isResultHidden ? `Predict: ${this.stepData.prediction}` : explanation);
    setText(this.findElement(".formula"), formula);
    this.root.classList.toggle("covered", this.isResultHidden);
    Object.assign(this.range, { ariaValueText: valueLabel, disabled: this.isResultHidden });
    this.host.renderFrame();
  }

  moveFrame(offset) {
    this.range.stepUp(offset);
    this.render();
  }

  pause() {
    clearInterval(this.playbackTimer);
    this.playbackTimer = null;
    this.findElement(".play").textContent = "Play";
  }

  // Pauses playback and reports the current frame to the host.
  commitFrame() {
    this.pause();
    this.host.onFrameSelected(this.frameIndex);
  }

  play() {
    if (this.isAtLastFrame) this.range.value = 0;
    this.render();
    this.findElement(".play").textContent = "Pause";
    this.playbackTimer = setInterval(() => {
      this.moveFrame(1);
      if (this.isAtLastFrame) this.commitFrame();
    }, PLAYBACK_DURATION_MS / this.range.max);
  }

  revealResult() {
    this.isResultHidden = false;
    this.play();
  }

  moveStep(offset) {
    const stepIndex = this.stepData.step + offset;
    if (stepIndex >= 0 && stepIndex < this.stepData.steps) this.host.onStepRequested(stepIndex);
  }

  // A presentation remote has one forward button, so successive presses reveal or play, skip to the last frame,
  // and open the next step.
  advanceLesson() {
    if (this.isResultHidden) {
      this.revealResult();
    } else if (this.isAtLastFrame) {
      this.moveStep(1);
    } else if (!this.playbackTimer) {
      this.play();
    } else {
      this.moveFrame(this.frameCount);
      this.commitFrame();
    }
  }

  /** Handle a "keydown" or "keyup" event. Navigation keys control the lesson unless a text input has the focus. */
  handleKey(event) {
    const direction = getKeyDirection(event);
    if (!direction) return;
    event.preventDefault();
    if (event.type === "keyup") {
      if (!this.playbackTimer) this.commitFrame();
      return;
    }
    const isAtBoundary = direction > 0 ? this.isAtLastFrame : this.frameIndex === 0;
    if (event.key.startsWith("Arrow") && !isAtBoundary && !this.isResultHidden) {
      this.pause();
      this.moveFrame(direction);
      return;
    }
    if (event.repeat) return;
    if (direction > 0) this.advanceLesson();
    else this.moveStep(-1);
  }
}

/** Return 1 for a forward key and -1 for a backward key. Return 0 for other keys, shortcuts and text input. */
export function getKeyDirection(event) {
  const isTyping = event.target.matches?.("input:not([type=checkbox], [type=range]), textarea");
  if (isTyping || event.altKey || event.metaKey || event.ctrlKey) return 0;
  return { ArrowRight: 1, ArrowLeft: -1, PageDown: 1, PageUp: -1 }[event.key] ?? 0;
}
