// Buttons, fields and forms.

import { messageOf, showFailure } from "./alerts.js";
import { element } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Makes a handler that does its work once at a time, and tells the user if that fails.
 * @param {HTMLElement} control
 * @param {string} label
 * @param {() => unknown} work
 */
function guarded(control, label, work) {
  return async () => {
    // Unlike `disabled`, this leaves the focus where it is.
    if (control.ariaBusy === "true") return;
    control.ariaBusy = "true";
    showFailure(null);
    try {
      await work();
    } catch (error) {
      showFailure(`“${label}” has failed. ${messageOf(error)}`);
    } finally {
      control.ariaBusy = "false";
    }
  };
}

// The second click of a double click may come after the first has had its effect, and so land on
// whatever has taken a button's place.
addEventListener(
  "click",
  (event) => {
    const control = event.target instanceof Element && event.target.closest("a, button:not(.repeats)");
    if (event.detail < 2 || !control) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

/** @type {(label: string, work: () => unknown) => HTMLButtonElement} */
export function button(label, work) {
  const control = element("button", { type: "button" }, label);
  control.onclick = guarded(control, label, work);
  return control;
}

/**
 * A small button with a sign for its label.
 * @type {(sign: string, title: string, onclick: () => void) => HTMLButtonElement}
 */
export const tool = (sign, title, onclick) =>
  element("button", { type: "button", className: "tool", title, ariaLabel: title, onclick }, sign);

/**
 * The same, for what a user does several times in quick succession.
 * @type {typeof tool}
 */
export const stepper = (...parts) => Object.assign(tool(...parts), { className: "tool repeats" });

/**
 * @param {string} label That of its main button, which `layOut` places.
 * @param {() => unknown} work
 * @param {(submit: HTMLButtonElement) => Child[]} layOut
 */
export function form(label, work, layOut) {
  const submit = element("button", { className: "primary" }, label);
  const run = guarded(submit, label, work);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    run();
  };
  return element("form", { onsubmit }, ...layOut(submit));
}

/** @type {(label: string, control: HTMLElement) => HTMLLabelElement} */
export const labelled = (label, control) => element("label", {}, label, control);

/** @type {(name: string, properties?: Partial<HTMLInputElement>) => HTMLInputElement} */
export const textInput = (name, properties) =>
  element("input", { name, spellcheck: false, autocomplete: "off", ...properties });

/**
 * @param {string} name
 * @param {(string | [value: string, label: string])[]} options
 * @param {string} [chosen]
 */
export function select(name, options, chosen) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  const items = pairs.map(([value, label]) => element("option", { value, selected: value === chosen }, label));
  return element("select", { name }, ...items);
}

/** @type {(name: string, checked: boolean, onChange: (isOn: boolean) => void) => HTMLInputElement} */
export function checkbox(name, checked, onChange) {
  const input = element("input", { type: "checkbox", name, checked });
  input.onchange = () => onChange(input.checked);
  return input;
}

/**
 * Looks like a button, and takes one file after another.
 * @type {(name: string, label: string, take: (file: File) => Promise<void>) => HTMLElement}
 */
export function fileButton(name, label, take) {
  const input = element("input", { type: "file", name });
  const control = element("label", { className: "button" }, label, input);
  input.onchange = guarded(control, label, async () => {
    const file = input.files?.[0];
    if (file) await take(file).finally(() => (input.value = ""));
  });
  return control;
}

/** @type {(label: string, text: string) => HTMLButtonElement} */
export function copyButton(label, text) {
  const control = button(label, async () => {
    if (!isSecureContext) throw new Error("Browsers copy only on HTTPS and localhost. Select the text.");
    await navigator.clipboard.writeText(text);
    control.textContent = "Copied";
    setTimeout(() => (control.textContent = label), 1500);
  });
  return control;
}
