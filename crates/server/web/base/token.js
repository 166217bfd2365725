// Asking for the server's token.

import { form } from "./controls.js";
import { box, card, element } from "./dom.js";
import { couldBeToken } from "./server.js";

/** @type {(onEntered: () => void) => HTMLElement} */
export function tokenForm(onEntered) {
  const input = element("input", { type: "password", name: "token", ariaLabel: "Token", required: true });
  const problem = element("p", { className: "error" });
  const enter = () => {
    const token = input.value.trim();
    if (!couldBeToken(token)) {
      problem.textContent = "A token has no curly quotes, accents or other such signs. Paste it without them.";
      input.value = "";
      return;
    }
    sessionStorage.setItem("token", token);
    onEntered();
  };
  const title = sessionStorage.getItem("token") ? "That is not the server's token" : "This server needs its token";
  return card(
    title,
    form("Continue", enter, (submit) => [input, problem, box("actions", submit)]),
  );
}
