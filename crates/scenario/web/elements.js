// Finds the element that a step names, and gets it ready for the step's action.

(() => {
  const CONTROLS = "button, a, input, select, textarea, summary, [role], [contenteditable]";

  /** @type {(text: string | null | undefined) => string} */
  const plain = (text) => (text ?? "").replace(/\s+/g, " ").trim();

  /**
   * Wallet dialogs are often web components, so shadow trees are searched too.
   * @type {(selector: string, root?: ParentNode) => Element[]}
   */
  const all = (selector, root = document) => [
    ...root.querySelectorAll(selector),
    ...[...root.querySelectorAll("*")].flatMap(({ shadowRoot }) => (shadowRoot ? all(selector, shadowRoot) : [])),
  ];

  /** @type {(label: Element) => string} */
  const ownText = (label) => [...label.childNodes].map((node) => (node instanceof Element && node.matches(CONTROLS) ? "" : node.textContent)).join("");

  /** @type {(element: Element) => string[]} */
  function namesOf(element) {
    const labels = /** @type {HTMLInputElement} */ (element).labels ?? [];
    const caption = element.matches("input:is([type=submit], [type=button])") ? ["value"] : [];
    const attributes = ["aria-label", "placeholder", "name", "title", ...caption].map((name) => element.getAttribute(name));
    return [element.matches("select, textarea") ? "" : element.textContent, ...[...labels].map(ownText), ...attributes].map(plain).filter(Boolean);
  }

  /** @type {(name: string) => Element[]} */
  function candidates(name) {
    if (name.startsWith("xpath:")) {
      const found = document.evaluate(name.slice(6), document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
      return Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index)).filter((node) => node instanceof Element);
    }
    if (/^(css:|[#.[])/.test(name)) return all(name.replace(/^css:/, ""));
    const isNamed = (/** @type {Element} */ element) => namesOf(element).some((own) => own.toLowerCase() === plain(name).toLowerCase());
    // A control goes before a heading with the same text, and an inner element before those around it.
    return [...all(CONTROLS).filter(isNamed), ...all("body *").filter(isNamed).reverse()];
  }

  /** @type {(element: Element) => void} */
  const announce = (element) => ["input", "change"].forEach((type) => element.dispatchEvent(new Event(type, { bubbles: true })));

  /**
   * The keys for a date depend on the browser's language, so it is set in its standard form.
   * @type {(element: HTMLInputElement, text: string) => boolean}
   */
  function pick(element, text) {
    // React watches the element's own property, and would take this for its own doing.
    Reflect.set(HTMLInputElement.prototype, "value", text, element);
    announce(element);
    return element.value === text;
  }

  /** @type {(element: HTMLSelectElement, wanted: string) => object | undefined} */
  function choose(element, wanted) {
    const options = [...element.options];
    const option = options.find(({ text }) => plain(text) === wanted) ?? options.find(({ value }) => value === wanted);
    if (!option) return { lacks: "option", others: options.map(({ text }) => text) };
    if (option.matches(":disabled")) return { problem: "that option is disabled" };
    option.selected = true;
    announce(element);
  }

  /** @type {(name: string, action: string, option: string) => object} */
  function reach(name, action, option) {
    const element = candidates(name).find((candidate) => candidate.checkVisibility({ visibilityProperty: true }));
    if (!(element instanceof HTMLElement || element instanceof SVGElement)) {
      const others = name.startsWith("#") ? all("[id]").map(({ id }) => `#${id}`) : all(CONTROLS).flatMap(namesOf);
      return { lacks: "element", others: others.slice(0, 1000) };
    }
    if (action !== "find" && element.matches(":disabled")) return { problem: "it is disabled" };
    element.scrollIntoView({ block: "center", behavior: "instant" });
    const { left, top, width, height } = element.getBoundingClientRect();
    const point = { x: left + width / 2, y: top + height / 2 };
    if (action === "select") return element instanceof HTMLSelectElement ? (choose(element, option) ?? point) : { problem: "it is no <select>" };
    if (action === "type" && element instanceof HTMLInputElement && /date|time|month|week|color|range/.test(element.type)) {
      return pick(element, option) ? { ...point, isSet: true } : { problem: `it takes no such ${element.type}` };
    }
    if (action === "type") {
      if (!element.matches(":read-write")) return { problem: "it takes no text" };
      element.focus();
      document.execCommand("selectAll");
    }
    const hit = /** @type {Document} */ (element.getRootNode()).elementFromPoint(point.x, point.y);
    const isCovered = !element.contains(hit) && hit?.closest("label")?.control !== element;
    return action === "click" && isCovered ? { problem: "another element covers it" } : point;
  }

  Object.assign(window, {
    substateText() {
      const inShadow = all("*").flatMap(({ shadowRoot }) => [...(shadowRoot?.childNodes ?? [])]);
      const shown = (/** @type {Node} */ node) => (node instanceof HTMLElement ? node.checkVisibility() && node.innerText : node instanceof Text && node.parentNode instanceof ShadowRoot && node.parentNode.host.checkVisibility() && node.data);
      return [document.body, ...inShadow].map((node) => shown(node) || "").join(" ");
    },
    /** @type {typeof reach} */
    substateReach(...values) {
      try {
        return reach(...values);
      } catch (error) {
        return { problem: String(error) };
      }
    },
  });
})();
