/** A string in the browser's storage. Where storage is blocked or full, it lasts as long as the page. */
export class Saved {
  readonly key: string;
  readonly #area: 'localStorage' | 'sessionStorage';
  #unsaved: string | undefined = undefined;

  constructor(name: string, area: 'localStorage' | 'sessionStorage' = 'localStorage') {
    // Several relays may share an origin.
    this.key = `tokenwire:${location.pathname}:${name}`;
    this.#area = area;
  }

  get value(): string {
    try {
      return this.#unsaved ?? window[this.#area].getItem(this.key) ?? '';
    } catch {
      return '';
    }
  }

  set value(value: string) {
    try {
      if (value === '') window[this.#area].removeItem(this.key);
      else window[this.#area].setItem(this.key, value);
      this.#unsaved = undefined;
    } catch {
      this.#unsaved = value;
    }
  }
}
