/** Render the page links as plain anchors. Streamlit handles "popstate", so a click needs no reload. */
export default function renderNavigation({ parentElement, data }) {
  const nav = parentElement.querySelector("nav") ?? parentElement.appendChild(document.createElement("nav"));
  const basePath = (window.bayesBasePath ??= location.pathname.replace(new RegExp(`/${data.current}/?$`), ""));
  const query = data.link ? `?s=${data.link}` : "";
  nav.ariaLabel = "Pages";
  if (!nav.firstChild) nav.append(Object.assign(document.createElement("h1"), { textContent: "Bayes Lab" }));
  data.pages.forEach(([title, path], index) => {
    const link = nav.children[index + 1] ?? nav.appendChild(document.createElement("a"));
    link.textContent = title;
    link.href = `${basePath}/${path}${query}`;
    link.ariaCurrent = path === data.current ? "page" : null;
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (link.ariaCurrent) return;
      history.pushState({}, "", link.href);
      dispatchEvent(new PopStateEvent("popstate"));
    };
  });
  // modules/persistence-bar.js renders the contents of this element.
  const persistenceBar = (window.bayesPersistenceBar ??= document.createElement("div"));
  if (persistenceBar.parentElement !== nav) nav.append(persistenceBar);
}
