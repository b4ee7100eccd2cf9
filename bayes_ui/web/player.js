// Mounts modules/lesson-player.js on the Lectures page, with frames from the server.
const importModule = (name) => import(new URL(`_bayes/modules/${name}.js`, location.href).href);

async function mountPlayer(parentElement) {
  const [{ LessonPlayer }, { startFrameTracking }, { waitForEmptyQueue }] = await Promise.all(
    ["lesson-player", "frame-loader", "edit-queue"].map(importModule),
  );
  const player = new LessonPlayer({
    renderFrame: () => player.frameTracker.render(),
    // The server needs the frame index only for the page's next run, so it is sent when movement stops.
    onFrameSelected: (frameIndex) => player.send("frame", [player.stepData.key, frameIndex]),
    // The same click may have committed an edit of the current step, which must reach the server first.
    onStepRequested: (stepIndex) => waitForEmptyQueue().then(() => player.send("step", stepIndex)),
  });
  const handleKey = (event) => {
    if (player.root.isConnected) player.handleKey(event);
  };
  const openFrameInExplore = ({ target }) => {
    if (!player.root.isConnected || !target.matches?.("[data-open-frame]")) return;
    player.pause();
    player.send("open", [player.stepData.key, player.frameIndex]);
  };
  addEventListener("click", openFrameInExplore);
  player.frameTracker = startFrameTracking("lesson", () => player.frameIndex);
  for (const type of ["keydown", "keyup"]) addEventListener(type, handleKey, true);
  player.dispose = () => {
    player.pause();
    player.frameTracker.stop();
    removeEventListener("click", openFrameInExplore);
    for (const type of ["keydown", "keyup"]) removeEventListener(type, handleKey, true);
  };
  parentElement.append(player.root);
  return player;
}

/** Mount or update the player, and return its cleanup function. `data` is a StepData as UTF-8 JSON. */
export default function renderPlayer({ parentElement, data, setTriggerValue }) {
  const playerPromise = (parentElement.bayesPlayer ??= mountPlayer(parentElement));
  playerPromise.then((player) => {
    player.send = setTriggerValue;
    player.loadStep(JSON.parse(new TextDecoder().decode(data)));
  });
  return () => playerPromise.then((player) => player.dispose());
}
