// An EIP-1193 wallet, announced through EIP-6963. It hands every request to the scenario.

(() => {
  /** @typedef {(...values: unknown[]) => void} Listener */
  /** @typedef {{id: number, result?: unknown, error?: {message: string}}} Answer */

  const ask = /** @type {(text: string) => void} */ (Reflect.get(window, "substateAsk"));
  /** @type {Map<number, (answer: Answer) => void>} */
  const waiting = new Map();
  /** @type {[string, Listener][]} */
  let listeners = [];
  let asked = 0;

  const provider = {
    /** @type {(request: {method: string, params?: unknown}) => Promise<unknown>} */
    request: ({ method, params }) =>
      new Promise((resolve, reject) => {
        waiting.set(++asked, ({ result, error }) => (error ? reject(Object.assign(new Error(error.message), error)) : resolve(result)));
        ask(JSON.stringify({ id: asked, method, params }));
      }),
    /** @type {(name: string, listener: Listener) => object} */
    on(name, listener) {
      listeners.push([name, listener]);
      return provider;
    },
    /** @type {(name: string, listener: Listener) => object} */
    removeListener(name, listener) {
      listeners = listeners.filter(([own, known]) => own !== name || known !== listener);
      return provider;
    },
    isConnected: () => true,
  };

  const info = {
    uuid: "5d0b6f0e-7c1a-4b8e-9f43-2a6c1e8d7b55",
    name: "substate",
    rdns: "localhost.substate",
    icon: "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 96 96'%3E%3Ccircle cx='48' cy='48' r='44'/%3E%3C/svg%3E",
  };
  const announce = () => dispatchEvent(new CustomEvent("eip6963:announceProvider", { detail: Object.freeze({ info, provider }) }));
  addEventListener("eip6963:requestProvider", announce);
  addEventListener("DOMContentLoaded", announce);

  Object.assign(window, {
    ethereum: provider,
    /** @type {(answer: Answer) => void} */
    substateAnswer(answer) {
      waiting.get(answer.id)?.(answer);
      waiting.delete(answer.id);
    },
    /** @type {(name: string, value: unknown) => void} */
    substateEmit: (name, value) => listeners.filter(([own]) => own === name).forEach(([, listener]) => listener(value)),
  });
})();
