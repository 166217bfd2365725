// The messages under the header, which stay in sight wherever the page is scrolled to.

import { arrange, box, element, setText, span } from "./dom.js";

const OUTAGE = box("alert", "The server does not answer. What is shown may be out of date.");
const failureText = span("");
const failure = box(
  "alert",
  failureText,
  element("button", { type: "button", onclick: () => showFailure(null) }, "Close"),
);

const shown = { outage: false, failure: false };

function draw() {
  const alerts = [...(shown.outage ? [OUTAGE] : []), ...(shown.failure ? [failure] : [])];
  const place = document.querySelector("#alerts");
  if (place) arrange(place, alerts);
}

/** @type {(isDown: boolean) => void} */
export function showOutage(isDown) {
  shown.outage = isDown;
  draw();
}

/**
 * `null` takes the last message away.
 * @type {(message: string | null) => void}
 */
export function showFailure(message) {
  shown.failure = message !== null;
  setText(failureText, message ?? "");
  draw();
}

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
