// The HTTP client for the routes in server/routes.py.

/** `token` identifies this tab to the server. `lastResponseTime` is in milliseconds since the epoch. */
export const connection = { token: "", lastResponseTime: 0 };

/**
 * Send a GET request to `_bayes/<path>`, or a POST request if there is a `body`, and return the response.
 * An HTTP error throws an Error that has the response's text as `message` and its code as `status`.
 */
export async function sendRequest(path, body) {
  const method = body === undefined ? "GET" : "POST";
  const url = new URL(`../${path}`, import.meta.url);
  const response = await fetch(url, { method, body, headers: { "Bayes-Visit": connection.token } });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  connection.lastResponseTime = Date.now();
  return response;
}

/** Return a random 96-bit identifier. `crypto.randomUUID` is unavailable on pages served over plain HTTP. */
export const generateId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
