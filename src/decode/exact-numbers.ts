const MAY_ROUND = /\d{16}/;
const TOKENS = /\\.|"|-?\d[\d.eE+-]*/g;

/**
 * Writes parts of a parsed payload back as JSON with the digits that the wire had. `JSON.rawJSON` would do it, but
 * browsers that are still in use lack it.
 */
export class ExactNumbers {
  /** For each object of the payload, a copy in which long numbers are strings that start with `#mark`. */
  readonly #copies = new Map<unknown, unknown>();
  readonly #mark = `number-${Math.random().toString(36).slice(2)}:`;

  constructor(source: string, payload: object) {
    if (!MAY_ROUND.test(source)) return;
    let isInString = false;
    const marked = source.replace(TOKENS, (token) => {
      if (token === '"') isInString = !isInString;
      return !isInString && MAY_ROUND.test(token) ? `"${this.#mark}${token}"` : token;
    });
    // A map's iterator also visits what is added meanwhile, so this walks any depth without recursion.
    for (const [original, copy] of this.#copies.set(payload, JSON.parse(marked))) {
      for (const [key, child] of Object.entries(original as object)) {
        if (typeof child === 'object' && child !== null) this.#copies.set(child, Object(copy)[key]);
      }
    }
  }

  stringify(part: unknown): string {
    const copy = this.#copies.get(part);
    if (copy === undefined) return JSON.stringify(part);
    return JSON.stringify(copy).replace(new RegExp(`"${this.#mark}([^"]+)"`, 'g'), '$1');
  }
}
