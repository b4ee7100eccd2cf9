// Streamlit sends this file with every panel on every run, so the implementation is in modules/panel.js.

/** Mount or update a panel. `data` is its description as UTF-8 JSON. */
export default function renderPanel({ parentElement, data }) {
  import(new URL("_bayes/modules/panel.js", location.href).href).then(({ Panel }) => {
    const panel = (parentElement.bayesPanel ??= new Panel());
    if (!panel.root.isConnected) parentElement.append(panel.root);
    panel.update(JSON.parse(new TextDecoder().decode(data)));
  });
}
