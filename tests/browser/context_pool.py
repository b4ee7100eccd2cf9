"""Browser contexts are reused between tests, with their storage cleared and their caches kept."""

from urllib.parse import urlsplit

# A transition costs CPU time on every frame, and Playwright delays a click until its target is stable.
_DISABLE_TRANSITIONS_SCRIPT = """{
  const sheet = new CSSStyleSheet();
  const declarations = "transition: none !important; animation-duration: 0s !important;";
  sheet.replaceSync(`*, ::before, ::after { ${declarations} }`);
  document.adoptedStyleSheets.push(sheet);
}"""


class ContextPool:
    """The pool lends each context to one visitor at a time, so that visitors share no storage.

    A context's first page stays open at `keepalive_url`. Under Chromium's --process-per-site, this keeps the
    renderer process alive, and with it the compiled code of Streamlit's JavaScript.
    """

    def __init__(self, browser, keepalive_url):
        self._browser, self._keepalive_url = browser, keepalive_url
        self._free_contexts = []

    def acquire_context(self):
        if self._free_contexts:
            return self._free_contexts.pop()
        context = self._browser.new_context()
        context.new_page().goto(self._keepalive_url)
        context.add_init_script(_DISABLE_TRANSITIONS_SCRIPT)
        return context

    def release_context(self, context, request_urls):
        """Close the visitor's pages, and clear the cookies and storage of each origin in `request_urls`."""
        keepalive_page, *pages = context.pages
        for page in pages:
            page.close()
        session = context.new_cdp_session(keepalive_page)
        for host in {urlsplit(url).netloc for url in request_urls if url.startswith("http:")}:
            session.send("Storage.clearDataForOrigin", {"origin": f"http://{host}", "storageTypes": "all"})
        session.detach()
        context.clear_cookies()
        self._free_contexts.append(context)
