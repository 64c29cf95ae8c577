import { Store } from './store.ts';

export const VIEWS = ['chat', 'sql', 'inspect'] as const;
export type View = (typeof VIEWS)[number];

export function linkTo(view: View, ...path: string[]): string {
  return `#/${[view, ...path].map(encodeURIComponent).join('/')}`;
}

/** The place is in the fragment, so that a link works under any base path and the server needs no routes for it. */
class Route extends Store {
  view: View = 'chat';
  path: string[] = [];

  constructor() {
    super();
    addEventListener('hashchange', () => this.#read());
    this.#read();
  }

  /** Moves without adding to the browser's history. */
  replace(link: string): void {
    history.replaceState(null, '', link);
    this.#read();
  }

  #read(): void {
    const [, view, ...path] = location.hash.split('/').filter(Boolean).map(decode);
    this.view = VIEWS.find((name) => name === view) ?? 'chat';
    this.path = path;
    this.changed();
  }
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export const route: Route = new Route();
