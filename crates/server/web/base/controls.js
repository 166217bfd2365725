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

/**
 * The second click of a double click may come after the first has had its effect, and so land on
 * whatever has taken the button's place.
 * @type {(event: MouseEvent) => void}
 */
function ignoreSecondClick(event) {
  if (event.detail > 1) event.preventDefault();
}

/** @type {(label: string, work: () => unknown) => HTMLButtonElement} */
export function button(label, work) {
  const control = element("button", { type: "button" }, label);
  const run = guarded(control, label, work);
  control.onclick = (event) => event.detail > 1 || run();
  return control;
}

/**
 * A small button with a sign for its label, which may be clicked in quick succession.
 * @type {(sign: string, title: string, onclick: () => void) => HTMLButtonElement}
 */
export const tool = (sign, title, onclick) =>
  element("button", { type: "button", className: "tool", title, ariaLabel: title, onclick }, sign);

/**
 * @param {string} label That of its main button, which `layOut` places.
 * @param {() => unknown} work
 * @param {(submit: HTMLButtonElement) => Child[]} layOut
 */
export function form(label, work, layOut) {
  const submit = element("button", { className: "primary", onclick: ignoreSecondClick }, label);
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
