// Renders the frames that Python has precomputed for a control. A frame only moves chart marks and replaces text.
// export/lesson_html.py concatenates this module with others, so its top-level names must be unique among them.
import { setText } from "./dom.js";

/**
 * All frames of one control, as the server sends them.
 * @typedef {object} FrameData
 * @property {number[]} values The control's value in each frame.
 * @property {Object<string, ?OutputData>} parts The outputs by name. Null means that an output has no frames.
 * @property {Object<string, object[]>} cells For each dependent cell's ID, its properties in each frame.
 */

/**
 * A chart with its caption, a text or a table, as charts/frame_encoding.py encodes it.
 * @typedef {object} OutputData
 * @property {string[]} texts The text of each frame, or one text for all frames.
 * @property {Object<string, LayerData>} [layers] The chart's layers, by Vega dataset name.
 * @property {number} [units] The divisor that converts an encoded position to a fraction of the plot's size.
 */

/**
 * @typedef {object} LayerData
 * @property {object[]} rows The dataset's rows, with only the fields that are constant across frames.
 * @property {Array} places A [rowIndex, field] pair for each position that varies.
 * @property {string} tracks Base64 of 16-bit positions, ordered by entry of `places` and then by frame.
 * @property {Array} words A [rowIndex, field, distinctTexts, textIndexByFrame] tuple for each text that varies.
 */

const MISSING_POSITION = -(2 ** 15);

// Vega sets its labels through textContent. Routing that through setText avoids creating text nodes.
const textContentDescriptor = Object.getOwnPropertyDescriptor(Node.prototype, "textContent");
Object.defineProperty(SVGTextElement.prototype, "textContent", {
  get: textContentDescriptor.get,
  set(text) {
    setText(this, text);
  },
});

function findVegaView(chartName) {
  const charts = [...document.querySelectorAll("[data-testid=stVegaLiteChart], .chart")];
  const chart = charts.find((element) => element.ariaLabel === chartName);
  // Streamlit does not expose a chart's Vega view, but each rendered mark has a reference to it.
  return chart?.querySelector(".mark-group > g")?.__data__?.context.dataflow;
}

/** Renders any frame of one control's FrameData. */
export class FrameRenderer {
  constructor({ values, parts, cells }) {
    this.values = values;
    this.cellFrames = cells;
    this.outputs = Object.entries(parts).map(([name, output]) => new OutputRenderer(name, output, values.length));
  }

  /** Return the index of the frame whose control value is nearest to `value`. */
  findNearestFrame(value) {
    const distances = this.values.map((frameValue) => Math.abs(frameValue - value));
    return distances.indexOf(Math.min(...distances));
  }

  /** Render a frame and return its control value. Panels update their cells on the "bayes-frame" event. */
  renderFrame(frameIndex) {
    for (const output of this.outputs) output.renderFrame(frameIndex);
    if (frameIndex !== this.renderedFrameIndex) {
      const cellEntries = Object.entries(this.cellFrames).map(([cellId, frames]) => [cellId, frames[frameIndex]]);
      dispatchEvent(new CustomEvent("bayes-frame", { detail: Object.fromEntries(cellEntries) }));
    }
    this.renderedFrameIndex = frameIndex;
    return this.values[frameIndex];
  }
}

// Renders one OutputData. An output that has no frames is marked as stale until the page's next run.
class OutputRenderer {
  constructor(name, outputData, frameCount) {
    this.name = name;
    this.outputData = outputData;
    this.layers = Object.entries(outputData?.layers ?? {}).map(
      ([datasetName, layerData]) => new LayerRenderer(datasetName, layerData, frameCount, outputData.units),
    );
  }

  renderFrame(frameIndex) {
    const element = [...document.querySelectorAll("[data-part]")].find(({ dataset }) => dataset.part === this.name);
    if (!this.outputData) {
      element?.classList.add("waits");
      return;
    }
    const text = this.outputData.texts[frameIndex] ?? this.outputData.texts[0];
    if (element && element.renderedText !== text) {
      // Only tables are sent as HTML, and the server has escaped their contents.
      if (element.matches(".numbers")) element.innerHTML = text;
      else setText(element, text);
      element.renderedText = text;
    }
    if (!this.layers.length) return;
    const view = findVegaView(this.name);
    if (!view) return;
    let hasChanges = false;
    for (const layer of this.layers) {
      if (layer.updateDataset(view, frameIndex)) hasChanges = true;
    }
    if (hasChanges) view.runAsync();
  }
}

// Decodes one LayerData, and writes its frames to the Vega dataset `datasetName`.
class LayerRenderer {
  constructor(datasetName, { rows, places, tracks, words }, frameCount, positionDivisor) {
    const bytes = Uint8Array.from(atob(tracks), (character) => character.charCodeAt(0));
    const positions = new Int16Array(bytes.buffer);
    const decodePosition = (encoded) => (encoded === MISSING_POSITION ? null : encoded / positionDivisor);
    const positionFields = places.map(([rowIndex, field], trackIndex) => ({
      rowIndex,
      field,
      getValue: (frameIndex) => decodePosition(positions[trackIndex * frameCount + frameIndex]),
    }));
    const textFields = words.map(([rowIndex, field, distinctTexts, textIndexByFrame]) => ({
      rowIndex,
      field,
      getValue: (frameIndex) => distinctTexts[textIndexByFrame[frameIndex]],
    }));
    this.datasetName = datasetName;
    this.baseRows = rows;
    this.animatedFields = [...positionFields, ...textFields];
  }

  // Returns whether the dataset changed. Rows are modified in place, so that Vega reuses their SVG elements.
  updateDataset(view, frameIndex) {
    if (!this.renderedRows || view.data(this.datasetName)[0] !== this.renderedRows[0]) {
      this.renderedRows = this.baseRows.map((row) => ({ ...row }));
      for (const { rowIndex, field, getValue } of this.animatedFields) {
        this.renderedRows[rowIndex][field] = getValue(frameIndex);
      }
      view.data(this.datasetName, this.renderedRows);
      return true;
    }
    const changedFields = this.animatedFields.filter(
      ({ rowIndex, field, getValue }) => this.renderedRows[rowIndex][field] !== getValue(frameIndex),
    );
    if (!changedFields.length) return false;
    const changeset = view.changeset();
    for (const { rowIndex, field, getValue } of changedFields) {
      changeset.modify(this.renderedRows[rowIndex], field, getValue(frameIndex));
    }
    view.change(this.datasetName, changeset);
    return true;
  }
}
