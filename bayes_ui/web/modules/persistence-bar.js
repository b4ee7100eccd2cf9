// The user interface of persistence.js, beside the page links: the consent prompt, the list of restorable work,
// the menu and the notices.
const MAX_LISTED_WORK = 3;
// navigation.js mounts this element. Whichever of the two scripts runs first creates it.
const bar = (window.bayesPersistenceBar ??= document.createElement("div"));
let renderedStateJson;
let isWorkListDismissed;

// These are the menu's title and description for each storage status.
const STORAGE_STATUS_TEXTS = {
  tabOnly: ["Your work", "Your work lasts as long as this tab. A reload keeps it, and no later visitor can open it."],
  writing: ["Storing your work…", "The browser is storing your work."],
  partial: ["Your work is partly stored", "The browser does not hold all of your work. Save it as a file."],
  persisted: ["Your work is kept", "Your work is kept in this browser, where anyone who uses it can open it."],
};

function buildElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

function buildButton(label, onclick, className = "") {
  return Object.assign(buildElement("button", className, label), { onclick });
}

function buildPersistButton(actions) {
  return buildButton("Keep my work on this computer", () => actions.setPersistenceConsent(true), "main");
}

function buildWorkItem(work, actions) {
  const origin = work.time
    ? `Kept ${new Date(work.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}. `
    : "Earlier in this tab. ";
  return buildElement(
    "div",
    "offer",
    buildElement("span", "", origin, buildElement("b", "", work.title)),
    buildButton("Open", () => actions.openWork(work), "main"),
    buildButton("Forget", () => actions.deleteWork(work)),
  );
}

function buildMergeItem(title, onMerge) {
  const mergeButton = buildButton("Merge the reply into it", onMerge, "main");
  return buildElement("div", "offer", buildElement("b", "", title), mergeButton);
}

function buildReplyContent({ reply, openStudy, restorableWork }, actions) {
  if (openStudy?.isReceived) return [`It has gone to “${openStudy.title}”. Go on in that tab.`];
  if (openStudy) return [buildMergeItem(`${openStudy.title}, open in another tab`, openStudy.merge)];
  // Work stored in format 2 has no `invitations`, so any such work may be the study that the reply belongs to.
  const studies = restorableWork.filter((work) => work.invitations?.includes(reply.invitation) ?? true);
  if (!studies.length) {
    return ["If you run the study, open it, and paste this link under Elicit, Experts, Merge a reply."];
  }
  return studies.slice(0, MAX_LISTED_WORK).map((work) => buildMergeItem(work.title, () => actions.mergeReply(work)));
}

function buildMenu({ currentWork, restorableWork, storageStatus }, actions) {
  const [title, description] = STORAGE_STATUS_TEXTS[storageStatus];
  const items = [];
  if (currentWork?.own) {
    items.push(buildElement("p", "", description));
    if (!currentWork.keep) items.push(buildPersistButton(actions));
  }
  items.push(...restorableWork.map((work) => buildWorkItem(work, actions)));
  items.push(buildButton("Forget my data", actions.deleteAllWork));
  return buildElement("details", "", buildElement("summary", "", title), buildElement("div", "menu", ...items));
}

function buildConsentPrompt(actions) {
  return [
    buildElement("span", "", "Closing this tab would lose your work."),
    buildPersistButton(actions),
    buildButton("No, others use it", () => actions.setPersistenceConsent(false)),
  ];
}

function buildWorkListNotice(listedWork, viewState, actions) {
  const dismissList = () => {
    isWorkListDismissed = true;
    renderPersistenceBar(viewState, actions);
  };
  const list = buildElement("div", "", ...listedWork.map((work) => buildWorkItem(work, actions)));
  return buildElement("div", "notice info offers", list, buildButton("Not now", dismissList));
}

/** Render the bar from `viewState`, unless nothing visible has changed. `actions` has the buttons' callbacks. */
export function renderPersistenceBar(viewState, actions) {
  const { currentWork, restorableWork, errorMessages, isRestoring, storageStatus, reply, openStudy } = viewState;
  const needsConsent = currentWork?.own && !currentWork.asked && !errorMessages.length;
  const isWorkListHidden = currentWork?.own || isWorkListDismissed || reply;
  const listedWork = isWorkListHidden ? [] : restorableWork.slice(0, MAX_LISTED_WORK);
  const stateJson = JSON.stringify([
    currentWork?.own,
    storageStatus,
    Boolean(reply),
    openStudy,
    needsConsent,
    listedWork.length,
    restorableWork.map((work) => work.stamp ?? work.work),
    errorMessages,
    isRestoring,
  ]);
  if (stateJson === renderedStateJson) return;
  renderedStateJson = stateJson;

  const statusItems = [];
  if (isRestoring) statusItems.push(buildElement("span", "", "Bringing your work back…"));
  else if (needsConsent) statusItems.push(...buildConsentPrompt(actions));
  if (currentWork?.own || restorableWork.length) statusItems.push(buildMenu(viewState, actions));

  const notices = errorMessages.map((message) =>
    Object.assign(buildElement("p", "notice warning", message), { role: "alert" }),
  );
  if (reply && !isRestoring) {
    const replyContent = buildReplyContent(viewState, actions);
    notices.push(buildElement("div", "notice info", "This is an expert's reply. ", ...replyContent));
  }
  if (listedWork.length && !isRestoring) notices.push(buildWorkListNotice(listedWork, viewState, actions));

  const isMenuOpen = Boolean(bar.querySelector("details[open]"));
  bar.className = "keeping";
  bar.replaceChildren(buildElement("div", "line", ...statusItems), ...notices);
  bar.querySelector("details")?.toggleAttribute("open", isMenuOpen);
}

addEventListener("click", (event) => {
  const openMenu = bar.querySelector("details[open]");
  if (openMenu && !openMenu.contains(event.target)) openMenu.open = false;
});
